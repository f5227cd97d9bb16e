package strictyaml

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/paddock/paddock/internal/text/suggest"
)

type decoder struct {
	lines         Lines
	anchors       map[string]ast.Node
	depth, values int
}

func errorAt(node ast.Node, place, format string, args ...any) error {
	if place != "" {
		place += ": "
	}
	return &Error{lineOf(node), place + fmt.Sprintf(format, args...)}
}

func (d *decoder) value(node ast.Node, into reflect.Value, place string) error {
	d.depth++
	defer func() { d.depth-- }()
	if d.values++; d.values > maxValues || d.depth > maxDepth {
		return errorAt(node, "", "the file holds more than %d values or %d levels: look for aliases that repeat each other", maxValues, maxDepth)
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		d.anchors[node.Name.GetToken().Value] = node.Value
		return d.value(node.Value, into, place)
	case *ast.AliasNode:
		name := node.Value.GetToken().Value
		if target, ok := d.anchors[name]; ok {
			return d.value(target, into, place)
		}
		return errorAt(node, place, "YAML reads *%s as an alias, and there is no anchor &%[1]s above it: if it is text, put it in quotes", name)
	case *ast.TagNode:
		return errorAt(node, place, "YAML reads %s as a tag: if it is text, put it in quotes", node.Start.Value)
	case *ast.NullNode:
		if kind := into.Kind(); kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface {
			return nil
		}
		return errorAt(node, place, "the value is missing: write %s, or remove the key", describeType(into))
	}

	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if into.Kind() == reflect.Interface {
		return d.anyValue(node, into, place)
	}
	switch node := node.(type) {
	case *ast.MappingNode:
		if into.Kind() == reflect.Struct || into.Kind() == reflect.Map {
			return d.mapping(node, into, place)
		}
		return errorAt(node, place, "expected %s, not keys with values: if this is text that holds a colon or a brace, put it in quotes", describeType(into))
	case *ast.SequenceNode:
		if into.Kind() == reflect.Slice {
			return d.sequence(node, into, place)
		}
		return errorAt(node, place, "write %s here, not a list", describeType(into))
	}
	if err := setScalar(into, textOf(node)); err != nil {
		return errorAt(node, place, "%v", err)
	}
	return nil
}

// anyValue decodes into an interface, with the map and slice types that encoding/json uses.
func (d *decoder) anyValue(node ast.Node, into reflect.Value, place string) error {
	var holder reflect.Value
	switch node := node.(type) {
	case *ast.MappingNode:
		holder = reflect.ValueOf(new(map[string]any))
	case *ast.SequenceNode:
		holder = reflect.ValueOf(new([]any))
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		into.Set(reflect.ValueOf(node.(ast.ScalarNode).GetValue()))
		return nil
	default:
		holder = reflect.ValueOf(new(string))
	}
	err := d.value(node, holder.Elem(), place)
	into.Set(holder.Elem())
	return err
}

func (d *decoder) sequence(node *ast.SequenceNode, into reflect.Value, place string) error {
	into.Set(reflect.MakeSlice(into.Type(), len(node.Values), len(node.Values)))
	for i, item := range node.Values {
		itemPlace := fmt.Sprintf("%s[%d]", place, i)
		d.lines[itemPlace] = lineOf(item)
		if err := d.value(item, into.Index(i), itemPlace); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(node *ast.MappingNode, into reflect.Value, place string) error {
	var known []string
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	} else {
		known = keysOf(into.Type())
	}
	seen := map[string]int{}
	for _, pair := range node.Values {
		key := textOf(pair.Key)
		if pair.Key.IsMergeKey() {
			return errorAt(pair.Key, place, "merging with << is not supported: write the keys out, or alias the whole value")
		}
		if first, twice := seen[key]; twice {
			return errorAt(pair.Key, place, "the key %q is already set on line %d: join the two, or remove one", key, first)
		}
		keyPlace := strings.TrimPrefix(place+"."+key, ".")
		seen[key], d.lines[keyPlace] = lineOf(pair.Key), lineOf(pair.Key)

		var target reflect.Value
		if into.Kind() == reflect.Map {
			target = reflect.New(into.Type().Elem()).Elem()
		} else if field := slices.Index(known, key); field >= 0 {
			target = into.Field(field)
		} else {
			return errorAt(pair.Key, place, "unknown key %q: %s", key, suggest.From(key, known))
		}
		if err := d.value(pair.Value, target, keyPlace); err != nil {
			return err
		}
		if into.Kind() == reflect.Map {
			into.SetMapIndex(reflect.ValueOf(key), target)
		}
	}
	return nil
}

func keysOf(structType reflect.Type) (keys []string) {
	for field := range structType.Fields() {
		if field.IsExported() { // exported fields come first, so a key's index is also its field's index
			keys = append(keys, field.Tag.Get("yaml"))
		}
	}
	return keys
}

// textOf returns a scalar as it was typed, so that 1.10 stays 1.10 where text is wanted.
func textOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.LiteralNode:
		return node.Value.Value
	case *ast.StringNode:
		return node.Value
	}
	return node.GetToken().Value
}

func setScalar(into reflect.Value, text string) error {
	switch target := into.Addr().Interface().(type) {
	case Shorthand:
		return target.SetShorthand(text)
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *string:
		*target = text
		return nil
	case *bool:
		if *target = strings.EqualFold(text, "true"); *target || strings.EqualFold(text, "false") {
			return nil
		}
	case *int:
		if number, err := strconv.Atoi(strings.ReplaceAll(text, "_", "")); err == nil && number >= 0 {
			*target = number
			return nil
		}
	case *float64:
		if number, err := strconv.ParseFloat(text, 64); err == nil && number >= 0 && !math.IsInf(number, 0) {
			*target = number
			return nil
		}
	}
	return fmt.Errorf("write %s here, not %.60q", describeType(into), text)
}

// describeType describes the values that into accepts, for error messages.
func describeType(into reflect.Value) string {
	target := into.Type()
	if target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	switch target.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number (0 or more)"
	case reflect.Float64:
		return "a number (0 or more)"
	case reflect.Slice:
		return "a list, as [first, second]"
	case reflect.Map:
		return "names with values, as {name: value}"
	case reflect.Struct:
		return fmt.Sprintf("keys with values (%s)", strings.Join(keysOf(target), ", "))
	}
	return "a single value"
}
