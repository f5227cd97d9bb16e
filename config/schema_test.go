package config

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/policy"
)

var update = flag.Bool("update", false, "rewrite paddock.schema.json")

type object = map[string]any

// schemaOf describes a type of document.go. It records each key that it meets.
func schemaOf(t reflect.Type, keys map[string]bool) object {
	switch t {
	case reflect.TypeFor[policy.Op]():
		return object{"enum": []string{"read", "write"}}
	case reflect.TypeFor[policy.Mode]():
		return object{"enum": []string{"allow", "interrupt", "deny"}}
	case reflect.TypeFor[units.Duration]():
		return object{"type": "string", "pattern": `^([0-9]+d|([0-9.]+(ns|us|ms|s|m|h))+)$`}
	case reflect.TypeFor[units.Size]():
		return object{"type": []string{"integer", "string"}, "pattern": `^[0-9.]+ ?([kKMGT]i?)?B?$`}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), keys)
	case reflect.Interface:
		return object{}
	case reflect.String:
		return object{"type": []string{"string", "number", "boolean"}} // each is read as it was typed
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int:
		return object{"type": "integer", "minimum": 0}
	case reflect.Float64:
		return object{"type": "number", "minimum": 0}
	case reflect.Slice:
		return object{"type": []string{"array", "null"}, "items": schemaOf(t.Elem(), keys)}
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem(), keys)}
	}
	properties := object{}
	for field := range t.Fields() {
		if field.IsExported() && (t.Name() != "fallback" || field.Name != "Fallback") {
			property := schemaOf(field.Type, keys)
			property["description"] = field.Tag.Get("doc")
			properties[field.Tag.Get("yaml")], keys[field.Tag.Get("yaml")] = property, true
		}
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	required := map[string][]string{
		"model": {"name"}, "rule": {"operations", "paths"}, "subagent": {"name", "description"}, "key": {"user"},
		"oidcSection": {"issuer", "audience"}, "networkEntry": {"host"},
		"fallback": {"name"}, "price": {"input", "output"},
	}
	if names := required[t.Name()]; names != nil {
		schema["required"] = names
	}
	shorthands := map[string]object{
		"model":        {"type": "string", "pattern": "^(" + strings.Join(providers, "|") + "):.+"},
		"mount":        {"const": "state"},
		"review":       {"type": "boolean"},
		"networkEntry": {"type": "string"},
	}
	shorthands["fallback"] = shorthands["model"]
	if short := shorthands[t.Name()]; short != nil {
		return object{"anyOf": []object{short, schema}}
	}
	return schema
}

func TestSchemaIsCurrent(t *testing.T) {
	schema := schemaOf(reflect.TypeFor[document](), map[string]bool{})
	schema["$schema"], schema["title"] = "https://json-schema.org/draft/2020-12/schema", "paddock.yaml"
	want, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile("paddock.schema.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := readText("paddock.schema.json"); err != nil || got != string(want) {
		t.Fatalf("paddock.schema.json is out of date (%v): run go test ./config -run Schema -update", err)
	}
}

func TestSchemaValidatesFiles(t *testing.T) {
	text, err := os.ReadFile("paddock.schema.json")
	var schema jsonschema.Schema
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		var value any
		if err != nil || json.Unmarshal(data, &value) != nil {
			t.Fatalf("%q: %v", text, err)
		}
		return resolved.Validate(value)
	}

	examples, _ := filepath.Glob("../examples/*/paddock.yaml")
	for _, name := range append(examples, "testdata/full.yaml") {
		text, err := readText(name)
		if err == nil {
			err = validate(text)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, text := range []string{
		"model: gpt", "model: openai:a\nmemroy: []", "model: openai:a\nsandbox: {timeout: 5}",
		"model: openai:a\npermissions: [{operations: [read], paths: [/a], mode: ask}]",
	} {
		if validate(text) == nil {
			t.Errorf("the schema accepts %q", text)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := readText("../docs/reference/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	keys := map[string]bool{}
	schemaOf(reflect.TypeFor[document](), keys)
	for key := range keys {
		if !strings.Contains(page, key+"`") && !strings.Contains(page, key+":") {
			t.Errorf("docs/reference/configuration.md does not mention %s", key)
		}
	}
}
