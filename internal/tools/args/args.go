// Package args decodes a model's tool arguments into a Go type. It corrects
// unambiguous type errors, and describes other errors so that the model can fix
// them.
package args

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// Options adjusts the schema and names that are inferred from a type.
type Options struct {
	// Aliases maps alternative names for top-level arguments to the real names.
	Aliases map[string]string
	// Refine may narrow the inferred schema with enums.
	Refine func(*jsonschema.Schema)
}

// A Decoder decodes JSON objects into In. It is safe for concurrent use.
type Decoder[In any] struct {
	// Schema is the JSON Schema of In.
	Schema json.RawMessage

	schema   *jsonschema.Schema
	resolved func() (*jsonschema.Resolved, error)
	aliases  map[string]string
	flat     flatStruct
}

// For returns the decoder of In, which must be a struct, a map with string
// keys, or a pointer to one.
func For[In any](opts Options) (*Decoder[In], error) {
	t := reflect.TypeFor[In]()
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[json.RawMessage](): {}},
	})
	if err != nil {
		return nil, fmt.Errorf("the argument type %v has no JSON Schema: %w", t, err)
	}
	if !slices.Contains(types(schema), "object") {
		return nil, fmt.Errorf("the argument type %v is not a JSON object: make it a field of a struct", t)
	}
	// Providers require exactly this type, and some also require a properties object.
	schema.Type, schema.Types = "object", nil
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	if opts.Refine != nil {
		opts.Refine(schema)
	}
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, fmt.Errorf("the schema of %v: %w", t, err)
	}
	return &Decoder[In]{
		Schema:   text,
		schema:   schema,
		resolved: sync.OnceValues(func() (*jsonschema.Resolved, error) { return schema.Resolve(nil) }),
		aliases:  opts.Aliases,
		flat:     flatten(t, schema),
	}, nil
}

// Decode checks raw against the schema and decodes it. Its errors are written
// for the model that sent raw.
func (d *Decoder[In]) Decode(raw json.RawMessage) (In, error) {
	var fast, in In
	if d.flat != nil && d.flat.decode(raw, reflect.ValueOf(&fast).Elem()) {
		return fast, nil
	}
	coerced, err := d.validate(raw)
	if err == nil {
		err = json.Unmarshal(coerced, &in)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%q does not fit its type, %v", mismatch.Field, mismatch.Type)
	}
	if err != nil {
		return in, fmt.Errorf("invalid arguments: %w. Expected %s", err, signature(d.schema))
	}
	return in, nil
}

// validate coerces raw to the schema's types, validates it, and returns the result.
func (d *Decoder[In]) validate(raw json.RawMessage) (json.RawMessage, error) {
	if text := string(bytes.TrimSpace(raw)); text == "" || text == "null" {
		raw = json.RawMessage("{}")
	}
	value, ok := parse(raw)
	if !ok {
		return nil, errors.New("they are not valid JSON")
	}
	object, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("they must be a JSON object, not %s", show(value))
	}
	for alias, name := range d.aliases {
		if given, ok := object[alias]; ok && (object[name] == nil || reflect.DeepEqual(object[name], given)) {
			object[name] = given
			delete(object, alias)
		}
	}
	var c coercer
	c.object(d.schema, object, "")
	if len(c.problems) > 0 {
		return nil, errors.New(strings.Join(c.problems, "; "))
	}
	coerced, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	resolved, err := d.resolved()
	if err != nil {
		return nil, err
	}
	var plain any // the validator wants numbers as float64
	if err := json.Unmarshal(coerced, &plain); err != nil {
		return nil, err
	}
	return coerced, resolved.Validate(plain)
}

// parse keeps numbers as they were written, so that large integers stay exact.
func parse(text []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid(text) && decoder.Decode(&value) == nil
	return value, ok
}

func types(s *jsonschema.Schema) []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return s.Types
}
