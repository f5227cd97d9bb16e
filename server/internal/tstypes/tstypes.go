// Package tstypes writes TypeScript declarations for the JSON form of Go types. Only tests
// import it.
//
// A slice or a map is declared as never null, so whoever sends one that is not omitted when
// empty must allocate it.
package tstypes

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Declare returns declarations, in order of name, for the types of the values in roots and
// for the named types that those hold. encoded gives the TypeScript for types that encode
// themselves. A string type of the module, whose source is in dir, becomes the union of its
// constants.
func Declare(roots map[string]any, encoded map[reflect.Type]string, module, dir string) (string, error) {
	g := &generator{encoded: encoded, module: module, dir: dir, names: map[reflect.Type]string{}, owners: map[string]reflect.Type{}, declared: map[string]string{}}
	for name, value := range roots {
		g.names[reflect.TypeOf(value)] = name
	}
	for t := range g.names {
		g.typeOf(t)
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(g.declared)) {
		out.WriteString("\n" + g.declared[name] + "\n")
	}
	return out.String(), g.err
}

type generator struct {
	encoded     map[reflect.Type]string
	module, dir string
	names       map[reflect.Type]string
	owners      map[string]reflect.Type
	declared    map[string]string
	err         error
}

func (g *generator) typeOf(t reflect.Type) string {
	if given, ok := g.encoded[t]; ok {
		return given
	}
	if t.Kind() == reflect.Pointer {
		return g.typeOf(t.Elem())
	}
	if t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		g.err = errors.Join(g.err, fmt.Errorf("%v encodes itself: add it to the encoded types", t))
	}
	switch t.Kind() {
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		if values := g.constantsOf(t); len(values) > 0 {
			return g.declare(t, func(name string) string { return "export type " + name + " = " + strings.Join(values, " | ") + ";" })
		}
		return "string"
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]() {
			return "string"
		}
		return g.typeOf(t.Elem()) + "[]"
	case reflect.Map:
		return "Record<string, " + g.typeOf(t.Elem()) + ">"
	case reflect.Interface:
		return "unknown"
	case reflect.Struct:
		if t.Name() == "" && g.names[t] == "" {
			return "{ " + strings.Join(g.fieldsOf(t), "; ") + " }"
		}
		return g.declare(t, func(name string) string {
			return "export interface " + name + " {\n  " + strings.Join(g.fieldsOf(t), ";\n  ") + ";\n}"
		})
	}
	return "number"
}

// declare returns the name of a type, and writes its declaration the first time.
func (g *generator) declare(t reflect.Type, write func(name string) string) string {
	name := g.names[t]
	if name == "" {
		name = strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	}
	if owner, ok := g.owners[name]; !ok {
		g.owners[name] = t
		g.declared[name] = write(name)
	} else if owner != t {
		g.err = errors.Join(g.err, fmt.Errorf("both %v and %v would be called %s: give one another name", owner, t, name))
	}
	return name
}

// fieldsOf lists a struct's members. A field hides one of the same Go name in an embedded struct.
func (g *generator) fieldsOf(t reflect.Type) (members []string) {
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		member := g.typeOf(field.Type)
		if strings.Contains(options, "omit") {
			name += "?"
		} else if field.Type.Kind() == reflect.Pointer {
			member += " | null"
		}
		members = append(members, name+": "+member)
	}
	return members
}

// constantsOf returns the literals of a string type's constants, which reflection cannot list.
func (g *generator) constantsOf(t reflect.Type) (literals []string) {
	folder, ours := strings.CutPrefix(t.PkgPath(), g.module)
	if !ours {
		return nil
	}
	files, _ := filepath.Glob(filepath.Join(g.dir, folder, "*.go")) // fails only for a bad pattern
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			g.err = errors.Join(g.err, err)
			continue
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				of, _ := spec.Type.(*ast.Ident)
				if literal, ok := spec.Values[0].(*ast.BasicLit); ok && of != nil && of.Name == t.Name() {
					literals = append(literals, literal.Value)
				}
			}
		}
	}
	return literals
}
