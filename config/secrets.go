package config

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/secret"
)

// secrets returns the credentials that the file and its outer files name, for [paddock.Config.Secrets].
// It goes by the keys' names, so that a new setting cannot be forgotten: a key that
// ends in _env names a credential, and one called env, headers, args or url may hold some.
func (f *File) secrets() map[string]string {
	found := map[string]string{}
	collectSecrets(found, "", reflect.ValueOf(f.doc))
	for _, outer := range f.outer {
		collectSecrets(found, "", reflect.ValueOf(outer.doc))
	}
	return found
}

func collectSecrets(found map[string]string, key string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		collectSecrets(found, key, v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			collectSecrets(found, field.Tag.Get("yaml"), value)
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			collectSecrets(found, key, item)
		}
	case reflect.Map:
		for _, name := range slices.SortedFunc(v.Seq(), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			if item := v.MapIndex(name); item.Kind() == reflect.String && (key == "env" || key == "headers") {
				addSetting(found, name.String(), item.String())
			} else {
				collectSecrets(found, "", item)
			}
		}
	case reflect.String:
		if strings.HasSuffix(key, "_env") && os.Getenv(v.String()) != "" {
			found[v.String()] = os.Getenv(v.String())
		} else if (key == "args" || key == "url") && variablesIn(v.String()) != nil {
			addSetting(found, key, v.String())
		}
	default:
	}
}

// addSetting adds what looks secret in a variable or a header, and in the variables that it expands.
func addSetting(found map[string]string, name, typed string) {
	var values []secret.Value
	for _, variable := range variablesIn(typed) {
		values = append(values, secret.Assigned(variable, os.Getenv(variable))...)
	}
	if expanded, err := expandText(name, typed); err == nil {
		values = append(values, secret.Assigned(name, expanded)...)
	}
	for _, value := range values {
		for found[value.Name] != "" { // several servers may each have an Authorization
			value.Name += "_"
		}
		if !slices.Contains(slices.Collect(maps.Values(found)), value.Text) {
			found[value.Name] = value.Text
		}
	}
}
