//go:build unix

package container

import (
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/executor"
)

// startedMark is the byte that a launch script writes before the command's output.
const startedMark = '+'

// launchScript returns a script that becomes the command.
//
// The tag is the limit on file locks, which Linux no longer enforces. Every
// descendant inherits it, however it detaches itself. Dash has its own flag for it.
func launchScript(c executor.Command, tag int, limits executor.Limits) (string, error) {
	var b strings.Builder
	// The braces have the shell read all of the script before it runs any, so the file can go.
	fmt.Fprintf(&b, "{\nulimit -S -x %[1]d 2>/dev/null || ulimit -S -w %[1]d || exit\n", tag)
	fmt.Fprintf(&b, "ulimit -c 0\nulimit -f %d 2>/dev/null\n", limits.WriteBytes/512+1)
	fmt.Fprintf(&b, "cd %s || exit\nunset OLDPWD %s\n", quote(c.Dir), proxyVariables)
	var words []string
	for _, variable := range c.Env {
		if name, _, _ := strings.Cut(variable, "="); isShellName(name) {
			fmt.Fprintf(&b, "export %s\n", quote(variable))
		} else {
			words = append(words, quote(variable))
		}
	}
	if words != nil {
		words = append([]string{"/usr/bin/env", "--"}, words...)
	}
	for _, arg := range c.Argv {
		words = append(words, quote(arg))
	}
	if c.Stderr == nil {
		words = append(words, "2>&1")
	}
	fmt.Fprintf(&b, "printf %c\nexec %s\n}\n", startedMark, strings.Join(words, " "))
	if strings.ContainsRune(b.String(), 0) {
		return "", errors.New("a command cannot hold a NUL character")
	}
	return b.String(), nil
}

func isShellName(name string) bool {
	const digits, letters = "0123456789", "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && strings.Trim(name, digits+letters) == "" && !strings.Contains(digits, name[:1])
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
