package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
)

// tree describes every path below a folder: its type, mode and content or target.
func tree(t testing.TB, dir string) map[string]string {
	nodes := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		content, linkErr := os.Readlink(path)
		if data, _ := os.ReadFile(path); linkErr != nil {
			content = string(data)
		}
		nodes[strings.TrimPrefix(path, dir)] = fmt.Sprintf("%v %q", info.Mode(), content)
		return err
	}))
	return nodes
}

func randomCall(random *rand.Rand, commands bool) script.Call {
	path := func() string {
		names := []string{"a", "d", "d/a", "d/e", "d/e/a", "link", "new/deep/a", "empty"}
		return "/ws/" + names[random.IntN(len(names))]
	}
	options := []script.Call{
		write(path(), fmt.Sprint("text ", random.IntN(3))), edit(path(), "text", "more text"), {Name: "delete", Args: args{"file_path": path()}},
	}
	if commands {
		options = append(options,
			execute("mv "+path()+" "+path()), execute("chmod 750 "+path()), execute("ln -sfn a "+path()),
			execute("p="+path()+"; rm -rf $p; mkdir -p $p; printf '\\0\\377' >$p/a"), execute("p="+path()+"; rm -rf $p; echo text >$p"))
	}
	return options[random.IntN(len(options))]
}

func TestUndoingEveryTurnRestoresTheTree(t *testing.T) {
	seeds := uint64(40)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, commands := rand.New(rand.NewPCG(seed, 0)), seed%2 == 1
			dir, mounts := disk(t, map[string]string{"a": "text\r\n", "d/a": "text", "d/e/a": "\xff text"})
			check(t, errors.Join(os.Chmod(filepath.Join(dir, "d/a"), 0o755), os.Mkdir(filepath.Join(dir, "empty"), 0o700), os.Symlink("d/a", filepath.Join(dir, "link"))))
			cfg := paddock.Config{Mounts: mounts, Model: modelFunc{generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
				if req.Messages[len(req.Messages)-1].Role == llm.Tool && random.IntN(2) == 0 {
					return say("done"), nil
				}
				return calling(randomCall(random, commands)), nil
			}}}
			if commands {
				cfg.Sandbox = needSandbox(t)
			}
			f := newFixture(t, cfg)

			trees := []map[string]string{tree(t, dir)}
			for range 4 {
				run := f.start(paddock.Request{Prompt: "change things"})
				for result, _ := run.Wait(); result.Interrupt != nil; result, _ = run.Wait() {
					var err error
					run, err = f.agent().Resume(t.Context(), paddock.Answer{Thread: threadID, Interrupt: result.Interrupt.ID, Decisions: []paddock.Decision{approve}})
					check(t, err)
				}
				trees = append(trees, tree(t, dir))
			}
			trees = slices.CompactFunc(trees, maps.Equal)
			// A turn may have changed only times, which a tree does not show.
			undo := func(from map[string]string) (err error) {
				for i := 0; i <= 4 && err == nil && maps.Equal(tree(t, dir), from); i++ {
					_, err = f.agent().Undo(t.Context(), threadID, "")
				}
				return err
			}
			for i, want := range slices.Backward(trees[:len(trees)-1]) {
				err := undo(trees[i+1])
				if got := tree(t, dir); err != nil || !maps.Equal(got, want) {
					t.Fatalf("undo gave %v and\n%v, want\n%v", err, got, want)
				}
			}
			if err := undo(trees[0]); !errors.Is(err, paddock.ErrNothingToUndo) {
				t.Errorf("one undo too many gave %v", err)
			}
		})
	}
}

func TestUndoIsAtomicAndTellsTheModel(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"a": "old"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Model: script.New(calls(write("/ws/a", "new"), write("/ws/b", "new"), write("/state", "new")), done)})
	f.prompt("go", paddock.Finished)
	put(t, filepath.Join(dir, "b"), "theirs")
	_, err := f.agent().Undo(t.Context(), threadID, "me")
	wantError(t, err, "/ws/b changed since", "put the file back")
	if conflict, ok := errors.AsType[*paddock.ConflictError](err); !ok || !slices.Equal(conflict.Paths, []string{"/ws/b"}) {
		t.Fatalf("got %v", err)
	}
	f.wantFile("/ws/a", "new")

	put(t, filepath.Join(dir, "b"), "new")
	_, err = f.agent().Undo(t.Context(), threadID, "me")
	check(t, err)
	f.wantFile("/ws/a", "old")
	f.wantFile("/state", absent)
	thread := f.thread()
	if last := thread.Messages[len(thread.Messages)-1]; !paddock.IsNote(last) || !strings.Contains(last.Text(), "/ws/b") || thread.Unfinished || thread.Status != paddock.ThreadIdle {
		t.Errorf("the thread is %s and ends in %+v", thread.Status, last)
	}
	f.wantAudit("call write_file allow", "call write_file allow", "call write_file allow", "manual undo allow", "manual undo allow")
}

func TestAnUndoSaysWhichModesItLeaves(t *testing.T) {
	if !diskfs.KeepsModes {
		t.Skip("this system has no modes")
	}
	dir, mounts := disk(t, map[string]string{"chmod": "old", "both": "old", "edit": "old", "d/f": "old"})
	change := tool.Func("change", "Changes files.", func(ctx context.Context, _ struct{}) (string, error) {
		v := gate.ViewFrom(ctx)
		return "changed", errors.Join(
			v.StageWritten(ctx, "/ws/chmod", gate.Written{Mode: 0o755, Content: strings.NewReader("old")}), v.StageWritten(ctx, "/ws/both", gate.Written{Mode: 0o755, Content: strings.NewReader("new")}),
			v.Write(ctx, "/ws/edit", strings.NewReader("new")), v.StageWritten(ctx, "/ws/d", gate.Written{Mode: fs.ModeDir | 0o711}))
	})
	f := newFixture(t, paddock.Config{Mounts: mounts, Tools: []tool.Tool{change}})
	f.do(script.Call{Name: "change"}, "changed")
	for _, name := range []string{"chmod", "both", "edit", "d"} {
		check(t, os.Chmod(filepath.Join(dir, name), 0o770))
	}
	undone, err := f.agent().UndoTurn(t.Context(), threadID, "", 0)
	check(t, err)
	const warning = "someone has set since: /ws/both, /ws/chmod, /ws/d."
	messages, records := f.thread().Messages, f.audit()
	record := records[len(records)-1]
	wantText(t, strings.Join(undone.Warnings, " "), warning)
	wantText(t, messages[len(messages)-1].Text(), "before it: /ws/both, /ws/edit\n", warning)
	wantText(t, string(record.Args)+record.Detail, `["/ws/both","/ws/edit"]`, warning)
	if got := tree(t, dir); got["/chmod"] != `-rwxrwx--- "old"` || got["/both"] != got["/chmod"] || got["/edit"] != got["/chmod"] {
		t.Errorf("the files are %v", got)
	}
}

func TestASettledUndoReportsOnlyWhatItUndid(t *testing.T) {
	dir := t.TempDir()
	put(t, filepath.Join(dir, "ws", "a"), "0")
	put(t, filepath.Join(dir, "ws", "b"), "0")
	f := newCrashFixture(t, dir, "")
	f.turn(write("/ws/a", "1"), write("/ws/b", "1"))
	killIn(t, "TestRetryingAKilledUndoOrRedoMovesOneTurn", dir, "undo after a")
	put(t, filepath.Join(dir, "ws", "b"), "mine")
	_, err := f.agent().Undo(t.Context(), threadID, "")
	check(t, err)
	wantText(t, transcript(f.thread().Messages), "before it: /ws/a\n")
	for _, record := range f.audit() {
		if record.Tool == "undo" && record.Event == audit.Manual && string(record.Args) != `{"paths":["/ws/a"]}` {
			t.Errorf("the audit log has %s", record.Args)
		}
	}
}
