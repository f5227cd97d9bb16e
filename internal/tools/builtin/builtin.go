// Package builtin implements the tools that every agent starts with.
//
// The file tools read files and stage writes through the call's view of the
// workspace. They do not handle approvals: after the call, the run checks the
// view's verdicts and staged changes.
package builtin

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools/args"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

// Limits, in bytes, on a file tool's result.
const (
	maxOutput   = 80_000
	minOutput   = 1_000
	noteReserve = 400 // reserved for the notes added to a full result
)

//go:embed descriptions/*.md
var descriptions embed.FS

// FileTools returns ls, read_file, write_file, edit_file, delete, glob and grep.
func FileTools() []tool.Tool { return slices.Clone(fileTools()) }

var fileTools = sync.OnceValue(func() []tool.Tool {
	filePath := args.Options{Aliases: map[string]string{"path": "file_path"}}
	path := args.Options{Aliases: map[string]string{"file_path": "path"}}
	grepOptions := args.Options{Aliases: path.Aliases, Refine: func(s *jsonschema.Schema) {
		s.Properties["output_mode"].Enum = []any{modeFiles, modeContent, modeCount}
	}}
	return []tool.Tool{
		newTool(tool.Spec{Name: "ls", ReadOnly: true}, path, inView(seeingScratch(ls))),
		newTool(tool.Spec{Name: "read_file", ReadOnly: true}, filePath, inView(seeingScratch(readFile))),
		newTool(tool.Spec{Name: "write_file"}, filePath, inView(writeFile)),
		newTool(tool.Spec{Name: "edit_file"}, filePath, inView(editFile)),
		newTool(tool.Spec{Name: "delete"}, filePath, inView(deleteFile)),
		newTool(tool.Spec{Name: "glob", ReadOnly: true}, path, inView(seeingScratch(glob))),
		newTool(tool.Spec{Name: "grep", ReadOnly: true}, grepOptions, inView(seeingScratch(grep))),
	}
})

type builtin[In any] struct {
	spec    tool.Spec
	decoder *args.Decoder[In]
	run     func(context.Context, In) ([]llm.Part, error)
}

// newTool builds a tool. Its description is the embedded Markdown file of the same
// name, followed by spec.Description.
func newTool[In any](spec tool.Spec, opts args.Options, run func(context.Context, In) ([]llm.Part, error)) tool.Tool {
	description, readErr := descriptions.ReadFile("descriptions/" + spec.Name + ".md")
	decoder, err := args.For[In](opts)
	if err := errors.Join(readErr, err); err != nil {
		panic(err) // both are fixed at compile time
	}
	spec.Description = strings.TrimSpace(string(description)) + spec.Description
	spec.Schema = decoder.Schema
	return &builtin[In]{spec, decoder, run}
}

func (b *builtin[In]) Spec() tool.Spec { return b.spec }

func (b *builtin[In]) Call(ctx context.Context, raw json.RawMessage) ([]llm.Part, error) {
	in, err := b.decoder.Decode(raw)
	if err != nil {
		return nil, err
	}
	return b.run(ctx, in)
}

// A viewFunc is the body of a file tool.
type viewFunc[In any] = func(context.Context, *gate.View, In) ([]llm.Part, error)

func inView[In any](run viewFunc[In]) func(context.Context, In) ([]llm.Part, error) {
	return func(ctx context.Context, in In) ([]llm.Part, error) {
		view := gate.ViewFrom(ctx)
		if view == nil {
			return nil, errors.New("a file tool works only inside a run")
		}
		parts, err := run(ctx, view, in)
		if err != nil {
			return nil, withPathHint(ctx, view, err)
		}
		return parts, nil
	}
}

func reply(text string) ([]llm.Part, error) { return []llm.Part{llm.Text(text)}, nil }

// budget returns the maximum size of a result in bytes, not counting notes. The
// run lowers it for a model with a small context window.
func budget(ctx context.Context) int {
	if c, ok := call.From(ctx).(interface{ ResultBudget() int }); ok && c.ResultBudget() > 0 {
		return min(max(c.ResultBudget(), minOutput), maxOutput) - noteReserve
	}
	return maxOutput - noteReserve
}

// A listing builds a result from whole lines, and stops growing at its budget.
type listing struct {
	strings.Builder
	budget int
	full   bool
}

func (l *listing) add(line string) bool {
	if l.full = l.full || l.Len()+len(line) >= l.budget; !l.full {
		l.note(line)
	}
	return !l.full
}

func (l *listing) note(line string) {
	if l.Len() > 0 {
		l.WriteByte('\n')
	}
	l.WriteString(line)
}

// printable quotes a name that has control characters or invalid UTF-8, so that
// the name cannot be mistaken for several lines of a result.
func printable(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return strconv.Quote(name)
	}
	return name
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun
}
