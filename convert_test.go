package paddock

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/gate"
)

// The compiler does not notice a field that is missing from a type which
// convert.go copies field by field.
func TestEngineTypesHaveEveryPublicField(t *testing.T) {
	rootOnly := []string{"Config.Store", "Info.Layers", "Info.SubagentRules"} // the engine takes the store's DB, and New copies the rules
	for _, pair := range [][2]any{
		{Config{}, engine.Config{}}, {Subagent{}, engine.Subagent{}}, {Review{}, engine.Review{}}, {Middleware{}, engine.Middleware{}},
		{Answer{}, engine.Answer{}}, {Decision{}, engine.Decision{}}, {Update{}, engine.Update{}}, {Info{}, engine.Info{}},
	} {
		public, internal := reflect.TypeOf(pair[0]), reflect.TypeOf(pair[1])
		for field := range public.Fields() {
			if _, ok := internal.FieldByName(field.Name); !ok && !slices.Contains(rootOnly, public.Name()+"."+field.Name) {
				t.Errorf("%v has no field %s: add it there and in convert.go", internal, field.Name)
			}
		}
	}
}

func TestPublicErrorKeepsJoinedErrors(t *testing.T) {
	commitErr := fmt.Errorf("commit: %w", ErrBusy)
	err := publicError(errors.Join(errors.Join(&gate.ConflictError{Paths: []string{"/a"}}, commitErr)))
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || conflict.Paths[0] != "/a" || !errors.Is(err, commitErr) {
		t.Errorf("got %v, want a ConflictError for /a joined with %v", err, commitErr)
	}
}
