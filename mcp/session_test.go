package mcp

import (
	"io"
	"strings"
	"testing"
)

func TestATailHoldsNoPartOfAWord(t *testing.T) {
	rest := " " + strings.Repeat("x", maxStderr-5)
	for written, want := range map[string]string{"whole words": "whole words", "a-secret-value" + rest: rest} {
		var tail tailBuffer
		if _, err := io.WriteString(&tail, written); err != nil || tail.String() != want {
			t.Errorf("the tail of %.20q is %.20q, with error %v", written, tail.String(), err)
		}
	}
}
