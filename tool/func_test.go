package tool_test

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

type order struct {
	Item  string `json:"item" jsonschema:"What to order."`
	Count int64  `json:"count"`
	Rush  bool   `json:"rush,omitempty"`
	Lines []struct {
		Note string `json:"note"`
	} `json:"lines,omitempty"`
	Level uint8           `json:"level,omitempty"`
	Due   time.Time       `json:"due,omitzero"`
	Extra json.RawMessage `json:"extra,omitempty"`
}

func echo[T any]() tool.Tool {
	return tool.Func("echo", "", func(_ context.Context, in T) (T, error) { return in, nil })
}

func TestUnambiguousTypeErrorsAreCorrected(t *testing.T) {
	for given, want := range map[string]string{
		`{"item":"<a>","count":9007199254740993}`:             `{"item":"<a>","count":9007199254740993}`,
		`{"item":"5","count":" 5","rush":"True"}`:             `{"item":"5","count":5,"rush":true}`,
		`{"item":"a","count":5.0,"rush":null}`:                `{"item":"a","count":5}`,
		`{"item":"a","count":1,"lines":"[{\"note\":\"n\"}]"}`: `{"item":"a","count":1,"lines":[{"note":"n"}]}`,
		`{"item":"a","count":1,"extra":{"any":["thing"]}}`:    `{"item":"a","count":1,"extra":{"any":["thing"]}}`,
	} {
		parts, err := echo[order]().Call(t.Context(), []byte(given))
		if err != nil || parts[0].Text != want {
			t.Errorf("%s gave %v, %v; want %s", given, parts, err, want)
		}
	}
}

func TestBadArgumentsAreExplained(t *testing.T) {
	for given, want := range map[string]string{
		``:                           `"item" is missing; "count" is missing. Expected {item: string, count: integer, rush?: boolean, lines?: [{note: string}, ...]`,
		`{"item":`:                   "not valid JSON",
		`[1]`:                        "must be a JSON object, not an array",
		`{"Item":"a","count":1}`:     `no argument "Item" (did you mean "item"?)`,
		`{"item":"a","count":"few"}`: `"count" must be integer, not the string "few"`,
		`{"item":"a","count":1.5}`:   `"count" must be integer, not 1.5`,
		`{"item":null,"count":1}`:    `"item" must be string, not null`,
		`{"item":"a","count":99999999999999999999}`:    `"count" does not fit`,
		`{"item":"a","count":1,"level":300}`:           "level: maximum",
		`{"item":"a","count":1,"due":"soon"}`:          `parsing time "soon"`,
		`{"item":"a","count":1,"lines":[{"nte":"x"}]}`: `did you mean "lines[0].note"?`,
	} {
		if _, err := echo[order]().Call(t.Context(), []byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %s", given, err, want)
		}
	}
}

func TestSchemaIsAnObjectWithProperties(t *testing.T) {
	for _, made := range []tool.Tool{echo[struct{}](), echo[*order](), echo[map[string]int]()} {
		var schema struct {
			Type       string
			Properties map[string]any
		}
		if err := json.Unmarshal(made.Spec().Schema, &schema); err != nil || schema.Type != "object" || schema.Properties == nil {
			t.Errorf("%s: %v", made.Spec().Schema, err)
		}
	}
}

func TestTypesWithoutASchemaAreReported(t *testing.T) {
	type tree struct{ Children []tree }
	for want, made := range map[string]tool.Tool{
		"make it a field of a struct": echo[string](),
		"cycle":                       echo[tree](),
		"has no JSON Schema":          tool.Func("echo", "", func(context.Context, struct{ C chan int }) (int, error) { return 0, nil }),
		"holds a func()":              tool.Func("echo", "", func(context.Context, struct{}) (func(), error) { return nil, nil }),
		"is nil":                      tool.Func[struct{}, int]("echo", "", nil),
	} {
		err := made.(interface{ Err() error }).Err()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `"echo"`) || made.Spec().Schema != nil {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, callErr := made.Call(t.Context(), nil); !errors.Is(callErr, err) {
			t.Errorf("Call gave %v", callErr)
		}
	}
}

func TestPartsComeBackWithAnError(t *testing.T) {
	want, failure := []llm.Part{llm.Text("so far"), llm.Image("image/png", []byte{1})}, errors.New("broke")
	made := tool.Func("t", "", func(context.Context, struct{}) ([]llm.Part, error) { return want, failure }, tool.ReadOnly())
	if got, err := made.Call(t.Context(), nil); !reflect.DeepEqual(got, want) || !errors.Is(err, failure) || !made.Spec().ReadOnly {
		t.Errorf("got %v, %v", got, err)
	}
}

type observer struct {
	call.Call
	seen []string
}

func (o *observer) Emit(value json.RawMessage) { o.seen = append(o.seen, string(value)) }

func TestEmit(t *testing.T) {
	tool.Emit(t.Context(), "outside a run")
	var o observer
	tool.Emit(call.With(t.Context(), &o), map[string]int{"done": 3})
	tool.Emit(call.With(t.Context(), &o), make(chan int))
	if len(o.seen) != 2 || o.seen[0] != `{"done":3}` || !strings.HasPrefix(o.seen[1], `{"error":`) {
		t.Errorf("observers saw %q", o.seen)
	}
}
