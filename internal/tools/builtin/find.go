package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/notebook"
	"github.com/paddock/paddock/internal/tools/search"
	"github.com/paddock/paddock/llm"
)

const (
	defaultMatches = 1_000
	maxMatches     = 10_000 // more than a result can hold
)

type lsArgs struct {
	Path string `json:"path,omitempty" jsonschema:"Absolute path of a folder. Default: /"`
}

func ls(ctx context.Context, view *gate.View, in lsArgs) ([]llm.Part, error) {
	dir, err := rules.Clean(view.Unalias(ctx, cmp.Or(in.Path, "/")))
	if err != nil {
		return nil, err
	}
	entries, err := view.ReadDir(ctx, dir)
	if err != nil {
		if info, statErr := view.Stat(ctx, dir); statErr == nil && info.Mode.IsRegular() {
			return reply(printable(dir) + " (" + count(info.Size, "byte") + ")")
		}
		return nil, err
	}
	if len(entries) == 0 {
		return reply("There is nothing to list in " + printable(dir) + ".")
	}
	out := listing{budget: budget(ctx)}
	for i, entry := range entries {
		line := printable(path.Join(dir, entry.Name))
		switch {
		case entry.Mode.IsDir():
			line += "/"
		case entry.Mode&fs.ModeSymlink != 0:
			line += " (link)"
		default:
			line += " (" + count(entry.Size, "byte") + ")"
		}
		if view.IsScratch(ctx, path.Join(dir, entry.Name), false) {
			line += " (scratch)"
		}
		if !out.add(line) {
			out.note(fmt.Sprintf("[The first %d of %d entries. Use glob to narrow them.]", i, len(entries)))
			break
		}
	}
	return reply(out.String())
}

type globArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty" jsonschema:"Folder to search. Default: /"`
}

func glob(ctx context.Context, view *gate.View, in globArgs) ([]llm.Part, error) {
	if in.Pattern == "" {
		return nil, errors.New(`"pattern" is empty: use * for every file`)
	}
	found, err := search.Glob(ctx, view, search.Scope{Root: in.Path, Glob: in.Pattern}, maxMatches)
	if err != nil {
		return nil, err
	}
	out := listing{budget: budget(ctx)}
	for _, file := range found.Files {
		out.add(printable(file.Path))
	}
	return finish(&out, found, "No files match."+globAdvice(in.Pattern), "Narrow the pattern or the path.")
}

// The output modes of grep.
const (
	modeFiles   = "files_with_matches"
	modeContent = "content"
	modeCount   = "count"
)

type grepArgs struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path,omitempty" jsonschema:"Folder or file to search. Default: /"`
	Glob       string `json:"glob,omitempty" jsonschema:"Search only files that match, such as *.go"`
	OutputMode string `json:"output_mode,omitempty" jsonschema:"Default: files_with_matches. Use content to see the lines."`
	MaxCount   int    `json:"max_count,omitempty" jsonschema:"Most results in all. Default: 1000"`
	Regex      bool   `json:"regex,omitempty"`
}

func grep(ctx context.Context, view *gate.View, in grepArgs) ([]llm.Part, error) {
	if in.MaxCount < 0 {
		return nil, fmt.Errorf(`"max_count" must be above zero, not %d`, in.MaxCount)
	}
	query := search.Query{Pattern: in.Pattern, Regex: in.Regex, Limit: min(cmp.Or(in.MaxCount, defaultMatches), maxMatches)}
	switch in.OutputMode {
	case modeContent:
		query.Want = search.Lines
	case modeCount:
		query.Want = search.Counts
	}
	found, err := search.Grep(ctx, view, search.Scope{Root: in.Path, Glob: in.Glob}, query)
	if err != nil {
		return nil, err
	}
	out := listing{budget: budget(ctx)}
	for _, file := range found.Files {
		switch name := printable(file.Path); query.Want {
		case search.Names:
			out.add(name)
		case search.Counts:
			out.add(fmt.Sprintf("%s: %d", name, file.Count))
		case search.Lines:
			heading := name + ":\n"
			for _, line := range file.Lines {
				out.add(fmt.Sprintf("%s  %d: %s", heading, line.Number, line.Text))
				heading = ""
			}
		}
	}
	if query.Want == search.Lines && slices.ContainsFunc(found.Files, func(file search.File) bool { return notebook.HasName(file.Path) }) {
		out.note(notebookGrepNote)
	}
	none := "No matches."
	if found.NoFiles && in.Glob != "" {
		none += " No file fits the glob." + globAdvice(in.Glob)
	} else if !in.Regex && looksLikeRegex(in.Pattern) {
		none += ` The pattern was taken literally: set "regex" to true if it is a regular expression.`
	}
	more := "Narrow the search, or raise max_count."
	if out.full {
		more = "Narrow the search."
	}
	return finish(&out, found, none, more)
}

// globAdvice returns a hint about a common mistake that may have kept a glob from matching.
func globAdvice(glob string) string {
	switch {
	case strings.Contains(glob, ",") && !strings.Contains(glob, "{"):
		return " Put choices in braces, as in *.{go,md}."
	case strings.Contains(glob, "/["):
		return ` If a name has a bracket, write it as \[.`
	}
	return ""
}

func looksLikeRegex(pattern string) bool {
	return strings.ContainsAny(pattern, `|\^$[`) || strings.Contains(pattern, ".*") || strings.Contains(pattern, ".+") || strings.Contains(pattern, "(?")
}

// finish adds notes about what a search left out, and returns the result.
func finish(out *listing, found search.Result, none, more string) ([]llm.Part, error) {
	switch {
	case len(found.Files) == 0:
		out.note(none)
		if found.Ignored {
			out.note("[What .gitignore excludes was skipped. To search it, name it as the path.]")
		}
	case found.More || out.full:
		out.note("[There are more results. " + more + "]")
	}
	if found.Unreadable > 0 {
		out.note(fmt.Sprintf("[The system refused to open %s, such as %.100q.]", count(found.Unreadable, "file"), found.FirstUnreadable))
	}
	return reply(out.String())
}
