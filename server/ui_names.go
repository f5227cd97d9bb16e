package server

import (
	"strings"
	"unicode/utf8"
)

// JSON cannot hold a file name that is not UTF-8, such as one in Latin-1. The web UI gets each
// such byte as a private-use character, escapedByte plus its value, and sends that back.
const escapedByte = 0x10FF00

const ruleNameNotUTF8 = "this file's name is not UTF-8, so it cannot be changed here: rename it first"

func isEscapedByte(r rune) bool { return r >= escapedByte+utf8.RuneSelf }

func escapeName(name string) string {
	var escaped strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 || isEscapedByte(r) {
			r, size = escapedByte+rune(name[0]), 1
		}
		escaped.WriteRune(r)
		name = name[size:]
	}
	return escaped.String()
}

func unescapeName(escaped string) string {
	var name []byte
	for _, r := range escaped {
		if isEscapedByte(r) {
			name = append(name, byte(r-escapedByte))
		} else {
			name = utf8.AppendRune(name, r)
		}
	}
	return string(name)
}
