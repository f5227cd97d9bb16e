package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/cmd/paddock/internal/gitpatch"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/store"
)

const (
	// maxSectionBytes keeps a whole summary within the 65,536 characters of a pull request's description.
	maxSectionBytes = 8000
	maxSpan         = 300 // characters
)

// writeMarkdown summarises the thread. All text that is not Paddock's own is in code spans.
func (d *threadDiff) writeMarkdown(ctx context.Context, w io.Writer, s *store.Store) error {
	commands, denials, err := d.calls(ctx, s)
	if err != nil {
		return err
	}
	var waiting []string
	if d.thread.Interrupt != nil {
		for _, action := range d.thread.Interrupt.Actions {
			waiting = append(waiting, code(action.Tool)+" under "+code(action.Verdict.Rule))
			for _, verdict := range action.Dropped {
				denials = append(denials, code("write "+verdict.Path)+" by "+code(verdict.Rule))
			}
		}
	}
	files, filesTitle := each(d.patch, describeFile), "Files"
	if d.held {
		filesTitle = "Files that wait for approval"
	} else if len(files) == 0 {
		files = []string{"None."}
	}

	var out strings.Builder
	fmt.Fprintf(&out, "## Thread %s\n", code(d.thread.ID))
	writeSection(&out, filesTitle, files)
	writeSection(&out, "Changed, and not in the patch", each(append(d.withheld, d.outside...), code))
	writeSection(&out, "Git operations, which are not in the patch", each(review.Git(d.git), code))
	writeSection(&out, "Commands", commands)
	writeSection(&out, "Denied", denials)
	writeSection(&out, "Waiting for approval", waiting)
	_, err = io.WriteString(w, out.String())
	return err
}

// calls lists the thread's commands and denied calls. It takes them from the audit
// log, where credentials are masked.
func (d *threadDiff) calls(ctx context.Context, s *store.Store) (commands, denials []string, err error) {
	listed := map[[2]string]bool{} // a held command has a record for its pause and one for its end
	for r, err := range audit.Read(ctx, s, audit.Query{Thread: d.thread.ID}) {
		key := [2]string{r.Subagent, r.CallID}
		switch {
		case err != nil:
			return nil, nil, err
		case r.Time.Before(d.thread.Created): // it belongs to a deleted thread of the same id
			continue
		case r.Decision == "deny" && r.Event == audit.Connect:
			denials = append(denials, code("connect "+gjson.GetBytes(r.Args, "address").Str)+" by "+code(r.Rule))
		case r.Decision == "deny":
			denials = append(denials, code(term.Call(r.Tool, r.Args))+" by "+code(r.Rule))
		}
		ran := r.ExitCode != nil || r.Event == audit.Call && r.Sandbox != "" && r.Decision != "deny" && r.Decision != "reject" && r.Decision != "respond"
		if r.Tool == "execute" && ran && !listed[key] {
			outcome := "no exit status"
			if listed[key] = r.Event == audit.Pause; r.ExitCode != nil {
				outcome = fmt.Sprint("exit ", *r.ExitCode)
			}
			commands = append(commands, code(gjson.GetBytes(r.Args, "command").Str)+": "+outcome)
		}
	}
	return commands, denials, nil
}

func describeFile(f gitpatch.File) string {
	text := "Changed " + code(f.New.Path)
	switch {
	case !f.Old.Exists():
		text = "Added " + code(f.New.Path)
	case !f.New.Exists():
		return "Deleted " + code(f.Old.Path)
	case f.Old.Path != f.New.Path:
		text = "Renamed " + code(f.Old.Path) + " to " + code(f.New.Path)
	}
	switch mode := f.New.GitMode(); {
	case mode == "120000":
		return text + ", a symbolic link"
	case mode == "100755" && f.Old.GitMode() != mode:
		return text + ", now executable"
	case mode != "100755" && f.Old.GitMode() == "100755":
		return text + ", no longer executable"
	}
	return text
}

func writeSection(out *strings.Builder, title string, items []string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\n", title)
	limit := out.Len() + maxSectionBytes
	for i, item := range items {
		if out.Len()+len(item) > limit {
			fmt.Fprintf(out, "- and %d more\n", len(items)-i)
			return
		}
		fmt.Fprintf(out, "- %s\n", item)
	}
}

// code returns text as a code span on one line, which nothing in the text can end.
func code(text string) string {
	text = term.Clip(term.Line(text), maxSpan)
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

func each[T any](items []T, describe func(T) string) (lines []string) {
	for _, item := range items {
		lines = append(lines, describe(item))
	}
	return lines
}
