package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// reference matches ${NAME} and ${NAME:-default}.
var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`) })

// variablesIn returns the names of the variables that text refers to.
func variablesIn(text string) (names []string) {
	if !strings.Contains(text, "${") {
		return nil
	}
	for _, match := range reference().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// expandText replaces each ${NAME} with that environment variable, and each
// ${NAME:-default} with the default if the variable is empty. Any other $ is kept.
func expandText(key, text string) (string, error) { return expandWith(nil, key, text) }

// expandWith is like [expandText], but takes from more what has neither a value nor a default.
func expandWith(more map[string]string, key, text string) (expanded string, err error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	expanded = reference().ReplaceAllStringFunc(text, func(match string) string {
		name, otherwise, hasDefault := strings.Cut(match[2:len(match)-1], ":-")
		if !hasDefault {
			otherwise = more[name]
		}
		value := cmp.Or(os.Getenv(name), otherwise)
		if value == "" && !hasDefault && err == nil {
			err = fmt.Errorf("%s needs a value: set %s", key, name)
		}
		return value
	})
	return expanded, err
}

// expand is like [expandText] for variables and headers. No shell reads those,
// so any other ${ is a mistake.
func expand(values map[string]string) (_ map[string]string, err error) {
	expanded := maps.Clone(values)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if opened := strings.Count(values[key], "${"); opened > strings.Count(values[key], "}") {
			return nil, fmt.Errorf("the value of %s has a ${ with no }: close it", key)
		} else if opened > len(variablesIn(values[key])) {
			return nil, fmt.Errorf("the value of %s has a ${ that names no variable: write ${NAME} or ${NAME:-default}", key)
		}
		if expanded[key], err = expandText(key, values[key]); err != nil {
			return nil, err
		}
	}
	return expanded, nil
}
