//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
)

// options holds the values of each letter, in the order given.
type options map[rune][]string

func (o options) has(letter rune) bool { return len(o[letter]) > 0 }

func (o options) first(letter rune) string {
	if !o.has(letter) {
		return ""
	}
	return o[letter][0]
}

// parse adds the leading options of args, and returns the operands.
func (o options) parse(args []string, switches, valued string) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		args = args[1:]
		for i, letter := range word[1:] {
			if strings.ContainsRune(switches, letter) {
				o[letter] = append(o[letter], "")
				continue
			}
			value := word[i+2:]
			if !strings.ContainsRune(valued, letter) || value == "" && len(args) == 0 {
				return nil, fmt.Errorf("the option %s", word)
			}
			if value == "" {
				value, args = args[0], args[1:]
			}
			o[letter] = append(o[letter], value)
			break
		}
	}
	return args, nil
}

// directives returns the words of each #PBS line before the script's first command.
func directives(script string) ([][]string, error) {
	var lines [][]string
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			break
		}
		if text, ok := strings.CutPrefix(line, "#PBS"); ok {
			words, err := splitWords(text)
			if err != nil {
				return nil, err
			}
			lines = append(lines, words)
		}
	}
	return lines, nil
}

// splitWords knows quotes, and backslashes outside them. It expands nothing.
func splitWords(text string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	escaped := false
	for _, c := range text + " " {
		switch {
		case escaped, quote != 0 && c != quote:
			word.WriteRune(c)
			escaped = false
		case quote != 0:
			quote = 0
		case c == '"', c == '\'':
			quote = c
		case c == '\\':
			escaped = true
		case c != ' ' && c != '\t':
			word.WriteRune(c)
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, errors.New("unmatched " + string(quote))
	}
	return words, nil
}
