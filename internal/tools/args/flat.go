package args

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"
)

// A flatStruct describes a struct whose fields are all strings, ints and bools.
// Most tools take such a struct, and a correct call can then be decoded in one
// pass.
//
// This fast path exists because the general one parses the arguments several times
// and runs the schema validator. Without it, an in-memory step in BenchmarkStep
// takes about 40% more CPU and 65% more allocations.
type flatStruct []flatField

type flatField struct {
	name     string
	required bool
	enum     []any
}

// flatten describes t, or returns nil if t is not a flat struct.
func flatten(t reflect.Type, schema *jsonschema.Schema) flatStruct {
	if t.Kind() != reflect.Struct || t.NumField() > 64 || t.NumField() != len(schema.Properties) ||
		reflect.PointerTo(t).NumMethod() > 0 { // it may have an UnmarshalJSON method
		return nil
	}
	var flat flatStruct
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := schema.Properties[name]
		scalar := field.Type == reflect.TypeFor[string]() || field.Type == reflect.TypeFor[int]() || field.Type == reflect.TypeFor[bool]()
		if property == nil || !scalar || strings.Contains(options, "string") {
			return nil
		}
		flat = append(flat, flatField{name, slices.Contains(schema.Required, name), property.Enum})
	}
	return flat
}

// decode fills out and reports true if raw is valid without coercion. If it
// reports false, the caller must discard out and use the general path.
func (flat flatStruct) decode(raw []byte, out reflect.Value) bool {
	if !utf8.Valid(raw) || !gjson.ValidBytes(raw) {
		return false
	}
	object := gjson.ParseBytes(raw)
	ok := object.IsObject()
	var seen uint64
	object.ForEach(func(key, value gjson.Result) bool {
		i := slices.IndexFunc(flat, func(f flatField) bool { return f.name == key.Str })
		if ok = ok && i >= 0 && flat[i].set(out.Field(i), value); ok {
			seen |= 1 << i
		}
		return ok
	})
	for i, field := range flat {
		ok = ok && (!field.required || seen&(1<<i) != 0)
	}
	return ok
}

func (f flatField) set(out reflect.Value, value gjson.Result) bool {
	switch out.Kind() {
	case reflect.String:
		out.SetString(value.Str)
		// Parsers differ on broken surrogate pairs, which become U+FFFD.
		return value.Type == gjson.String && !strings.Contains(value.Str, "\uFFFD") &&
			(f.enum == nil || slices.Contains(f.enum, any(value.Str)))
	case reflect.Bool:
		out.SetBool(value.Type == gjson.True)
		return value.IsBool()
	default:
		n, err := strconv.Atoi(value.Raw)
		out.SetInt(int64(n))
		return err == nil && f.enum == nil
	}
}
