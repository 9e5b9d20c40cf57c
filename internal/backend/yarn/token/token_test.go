package token

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Hadoop 3.4.2 wrote this and the files in testdata.
const delegation = "KwARYWxpY2VARVhBTVBMRS5DT00EeWFybgCKAYvP5WgAigGL8_HsAI4BLAILb3Blbi1zZXNhbWUVSERGU19ERUxFR0FUSU9OX1RPS0VOC2hhLWhkZnM6bGFi"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestURLString(t *testing.T) {
	token := must(Parse(delegation))
	if string(token.Password) != "open-sesame" || token.Kind != "HDFS_DELEGATION_TOKEN" || token.Service != "ha-hdfs:lab" {
		t.Errorf("read %v with password %q", token, token.Password)
	}
	if got := token.URLString(); got != delegation {
		t.Errorf("wrote %s", got)
	}
	for n := range len(delegation) {
		if _, err := Parse(delegation[:n]); err == nil {
			t.Errorf("accepted the first %d characters", n)
		}
	}
}

func TestEnds(t *testing.T) {
	token := must(Parse(delegation))
	if ends := must(token.Ends()); !ends.Equal(time.UnixMilli(1700604800000)) {
		t.Errorf("ends %v", ends)
	}
	for _, identifier := range [][]byte{nil, token.Identifier[:30], append([]byte{10}, token.Identifier[1:]...)} {
		if ends, err := (Token{Identifier: identifier}).Ends(); err == nil {
			t.Errorf("%q ends %v", identifier, ends)
		}
	}
}

func TestCredentials(t *testing.T) {
	want := Credentials{
		Tokens:  map[string]Token{"hdfs": must(Parse(delegation))},
		Secrets: map[string][]byte{"key": bytes.Repeat([]byte("s"), 300)},
	}
	for _, name := range []string{"testdata/writable.tokens", "testdata/protobuf.tokens"} {
		file := must(os.ReadFile(name))
		if got := must(ReadCredentials(file)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s holds %v", name, got)
		}
		for n := range file {
			if _, err := ReadCredentials(file[:n]); err == nil {
				t.Errorf("accepted the first %d bytes of %s", n, name)
			}
		}
	}
	if got := want.Bytes(); !bytes.Equal(got, must(os.ReadFile("testdata/writable.tokens"))) {
		t.Errorf("wrote %q", got)
	}
}

func TestSecretsOfEachLengthEncoding(t *testing.T) {
	for _, size := range []int{0, 127, 128, 255, 256, 65535, 65536} {
		file := Credentials{Secrets: map[string][]byte{"key": make([]byte, size)}}.Bytes()
		if got := len(must(ReadCredentials(file)).Secrets["key"]); got != size {
			t.Errorf("%d bytes came back as %d", size, got)
		}
	}
}

func TestHostileFiles(t *testing.T) {
	const huge = "\x88\x7f\xff\xff\xff\xff\xff\xff\xff"
	for name, file := range map[string]string{
		"unknown format":  "HDTS\x02\x00\x00",
		"huge count":      writableHeader + huge,
		"negative count":  writableHeader + "\xff\x00",
		"huge length":     writableHeader + "\x01" + huge,
		"negative length": writableHeader + "\x01\x87\x01",
		"huge message":    protobufHeader + "\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
		"huge field":      protobufHeader + "\x08\x0a\x06\x0a\xff\xff\xff\xff\x7f",
	} {
		if _, err := ReadCredentials([]byte(file)); err == nil {
			t.Errorf("accepted a file with %s", name)
		}
	}
}

func TestPrintingHidesSecrets(t *testing.T) {
	secret := []byte("sesame")
	token := Token{Password: secret}
	credentials := Credentials{Tokens: map[string]Token{"t": token}, Secrets: map[string][]byte{"s": secret}}
	for _, value := range []any{token, &token, []Token{token}, struct{ T Token }{token}, credentials, &credentials} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			printed := fmt.Sprintf(verb, value)
			for _, leak := range []string{"sesame", "115 101", "0x73", "736573"} {
				if strings.Contains(printed, leak) {
					t.Errorf("%s prints %s", verb, printed)
				}
			}
		}
	}
}
