package state

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"
)

// firstText is a key's string, or the first of its tuple. It shares the key's memory.
func firstText(key Key) (text string, isTuple bool) {
	for rest := string(key); rest != ""; isTuple = true {
		switch lead := rest[0]; {
		case lead > 0x90 && lead <= 0x9f:
			rest = rest[1:]
		case lead == 0xdc && len(rest) > 3:
			rest = rest[3:]
		case lead&0xe0 == 0xa0:
			return rest[1 : 1+lead&0x1f], isTuple
		case lead == 0xd9 || lead == 0xc4:
			return rest[2 : 2+int(rest[1])], isTuple
		default:
			if long, _, err := msgp.ReadStringBytes([]byte(rest)); err == nil {
				return long, isTuple
			}
			return otherName, true
		}
	}
	return otherName, true
}

const otherName = "Other"

var hash32 = regexp.MustCompile(`^[a-f0-9]{32}$`)

// groupName is Dask's key_split_group, of a key that is a string.
func groupName(key string) string {
	if strings.HasPrefix(key, "(") {
		first, _, _ := strings.Cut(key, ",")
		return strings.Trim(first, `()"'`)
	}
	if strings.HasPrefix(key, "<") {
		return className(key)
	}
	return keySplit(key)
}

// keySplit is Dask's key_split: the words of a name, up to its hash.
func keySplit(name string) string {
	first, rest, more := strings.Cut(name, "-")
	if first == "" {
		return otherName
	}
	end := len(first)
	for more {
		var word string
		if word, rest, more = strings.Cut(rest, "-"); !isWord(word) || len(word) == 8 && word[0] >= 'a' && word[0] <= 'f' {
			break
		}
		end += 1 + len(word)
	}
	words := name[:end]
	if lead, _ := utf8.DecodeRuneInString(first); !unicode.IsLetter(lead) {
		bare, _, _ := strings.Cut(first, ",")
		words = strings.Trim(bare, `_'()"`) + name[len(first):end]
	}
	switch {
	case words == "":
		return otherName
	case len(words) == 32 && hash32.MatchString(words):
		return "data"
	case words[0] == '<':
		return className(words)
	}
	return words
}

// className takes "C" from "<module.C object at 0x1>".
func className(repr string) string {
	for class := range strings.FieldsSeq(strings.Trim(repr, "<>")) {
		return class[strings.LastIndex(class, ".")+1:]
	}
	return otherName
}

func isWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
}
