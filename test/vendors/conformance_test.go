package vendors

import (
	"reflect"
	"strings"
	"testing"
)

// checkConforms fails if a value that Anthropic's or OpenAI's SDK has decoded had a field
// or a kind that the SDK does not know, a value of the wrong type, or no required field.
func checkConforms(t *testing.T, decoded any) {
	t.Helper()
	value := reflect.ValueOf(decoded)
	for _, fault := range faults(value.Type().Name(), value) {
		t.Error(fault)
	}
}

// faults reads the JSON field in which both SDKs record how each other field was decoded.
func faults(path string, value reflect.Value) (found []string) {
	if value.Kind() == reflect.Slice {
		for _, element := range value.Seq2() {
			found = append(found, faults(path, element)...)
		}
		return found
	}
	if value.Kind() != reflect.Struct || !value.FieldByName("JSON").IsValid() {
		return nil
	}
	if asAny := value.MethodByName("AsAny"); asAny.IsValid() {
		variant := asAny.Call(nil)[0]
		if variant.IsNil() {
			return []string{path + " is of an unknown kind"}
		}
		return faults(path+"("+variant.Elem().Type().Name()+")", variant.Elem())
	}
	records := value.FieldByName("JSON")
	if extra := records.FieldByName("ExtraFields"); extra.IsValid() {
		for _, name := range extra.MapKeys() {
			found = append(found, path+"."+name.String()+" is unknown")
		}
	} else {
		return nil // a union of values that are not objects
	}
	for field, child := range value.Fields() {
		recorded := records.FieldByName(field.Name)
		if !field.IsExported() || !recorded.IsValid() {
			continue
		}
		record := recorded.Interface().(interface {
			Raw() string
			Valid() bool
		})
		switch at, tag := path+"."+field.Name, field.Tag; {
		case record.Valid():
			found = append(found, faults(at, child)...)
		case record.Raw() == "" && (strings.Contains(tag.Get("api"), "required") || tag.Get("default") != ""):
			found = append(found, at+" is missing")
		case record.Raw() != "" && record.Raw() != "null":
			found = append(found, at+" cannot be "+record.Raw())
		}
	}
	return found
}
