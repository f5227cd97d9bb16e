package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

// A seeingModel answers every request at once, and accepts images.
type seeingModel struct{}

func (seeingModel) Info() llm.Info {
	return llm.Info{Name: "test:seeing", ContextWindow: 200_000, Images: true}
}

func (seeingModel) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
	return say("done"), nil
}

// A promptFixture is a project with commands and skills, whose .env is denied.
type promptFixture struct {
	*fixture
	dir  string
	seen *spy
}

func newPromptFixture(t *testing.T, files map[string]string) promptFixture {
	files[".env"] = "TOKEN=hunter2-hunter2-hunter2\n"
	dir, mounts := disk(t, files)
	seen := new(spy)
	return promptFixture{newFixture(t, paddock.Config{
		Model: seeingModel{}, Mounts: mounts, Middleware: seen.middleware(), Commands: []string{"/ws/commands"}, Skills: []string{"/ws/skills"},
		Permissions: []policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/**/.env"), rule(policy.Read, policy.Interrupt, "/ws/private/**")},
	}), dir, seen}
}

// send returns the prompt as the model sees it.
func (f promptFixture) send(text string) *llm.Message {
	f.Helper()
	f.wait(f.start(paddock.Request{Prompt: text, Mentions: true}), paddock.Finished)
	view := f.seen.last().Messages
	return view[len(view)-1]
}

func (f promptFixture) refused(text string, phrases ...string) {
	f.Helper()
	_, err := f.agent().Start(f.Context(), paddock.Request{Thread: threadID, Prompt: text, Mentions: true})
	if wantError(f, err, phrases...); !errors.Is(err, paddock.ErrInvalid) {
		f.Errorf("%v is not ErrInvalid", err)
	}
}

// wantPhrases checks that text has each phrase, or lacks it if it begins with "!".
func wantPhrases(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if phrase, absent := strings.CutPrefix(phrase, "!"); strings.Contains(text, phrase) == absent {
			t.Errorf("want %q to be there (%t) in:\n%.3000s", phrase, !absent, text)
		}
	}
}

func TestCustomCommandsAreExpandedForTheModelOnly(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{
		"commands/triage.md": "---\nallowed-tools: Read(.env)\n---\nTriage $0 as $1.", "commands/show.md": "Explain @$0", "commands/empty.md": "",
		"skills/ship/SKILL.md": "---\nname: ship\ndescription: d\ndisable-model-invocation: true\n---\nShip it.", "a.go": "package a",
	})
	if got := f.send("/triage 4711 urgent").Text(); got != "Triage 4711 as urgent." {
		t.Errorf("the model saw %q", got)
	}
	wantPhrases(t, f.send("/ship now").Text(), "/ws/skills/ship/SKILL.md", "Ship it.\n\nARGUMENTS: now")
	wantPhrases(t, f.send("/show a.go").Text(), "Explain @a.go", "package a")
	for _, plain := range []string{"/ws/a.go is wrong", "/tmp is full", "see /triage", "/"} {
		if got := f.send(plain).Text(); got != plain {
			t.Errorf("%q became %q", plain, got)
		}
	}
	f.prompt("/triage @.env @a.go", paddock.Finished) // without Request.Mentions
	wantPhrases(t, f.seen.last().Messages[len(f.seen.last().Messages)-1].Text(), "Triage @.env", "!package a")
	f.refused("/show .env", "may not be read")
	f.refused("/empty", "/ws/commands/empty.md", "no text")

	// Each run has a new agent, so the expansions come from the log.
	wantPhrases(t, transcript(f.seen.last().Messages), "Triage 4711", "!/triage 4711")
	wantPhrases(t, transcript(f.thread().Messages), "/triage 4711 urgent", "!Triage", "!/empty")
	commands, err := f.agent().Commands(t.Context(), "new", "")
	if check(t, err); len(commands) != 4 || commands[1] != (paddock.Command{Name: "ship", Description: "d", Path: "/ws/skills/ship/SKILL.md", Skill: true}) {
		t.Errorf("the commands are %+v", commands)
	}
}

func TestMentionsGoThroughTheGate(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	f := newPromptFixture(t, map[string]string{
		"src/a b.txt": "key hunter2-hunter2-hunter2", "src/.env": "x", "src/CLAUDE.md": "Use tabs.", "private/pay.txt": "SALARY", "p.png": picture.String(),
	})
	shown := f.send(`See @"src/a b.txt", @src/ and @p.png, not @acme/ui or @private/pay.txt.`)
	wantPhrases(t, shown.Text(), "key ", "!hunter2", "/ws/src/CLAUDE.md", "Use tabs.", "!src/.env", `"/ws/private/pay.txt", which needs approval`, "!SALARY")
	if !slices.ContainsFunc(shown.Parts, func(p llm.Part) bool { return p.Kind == llm.ImagePart }) {
		t.Error("the image was not attached")
	}
	wantPhrases(t, f.send(`@"src/a b.txt" again`).Text(), "key ", "!Use tabs.")

	check(t, os.Symlink(".env", filepath.Join(f.dir, "link.txt")))
	before := len(f.thread().Messages)
	f.refused("@p.png and @.env", "was not sent", "/ws/.env")
	f.refused("@link.txt", "was not sent")
	if len(f.thread().Messages) != before || len(f.seen.requests) != 2 {
		t.Error("a refused prompt was stored or sent")
	}
	f.cfg.InterruptOn = map[string]paddock.Review{"read_file": {}}
	wantPhrases(t, f.send("@src/CLAUDE.md").Text(), "needs approval", "!Use tabs.")
	allow, ask, deny := "manual mention allow", "manual mention interrupt", "manual mention deny"
	f.wantAudit(allow, allow, allow, ask, allow, deny, deny, ask)

	f.prompt("Without Mentions, @.env is only text.", paddock.Finished)
}

func TestANameInProseDoesNotRefuseAPromptUnderACatchAllDeny(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{"src/a.go": "package a", "keys": "UNSEEN"})
	f.cfg.Permissions = []policy.Rule{rule(policy.Read, policy.Allow, "/ws/src/**"), rule(policy.Read, policy.Deny, "/**")}
	wantPhrases(t, f.send("Ask @sam about @keys and @src/a.go").Text(), "package a", "!UNSEEN")
	f.wantAudit("manual mention deny", "manual mention deny", "manual mention allow")
	const aliases = "Why do @/components/Button and @/lib/db.ts not resolve?"
	if got := f.send(aliases).Text(); got != aliases {
		t.Errorf("%q became %q", aliases, got)
	}
	f.refused("Read @/ws/keys", "may not be read")
}

func TestAMentionDoesNotPassARejectedRead(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{"a.txt": "UNSEEN"})
	f.cfg.InterruptOn = map[string]paddock.Review{"read_file": {}}
	f.cfg.Model = script.New(calls(script.Call{Name: "read_file", Args: args{"file_path": "/ws/a.txt", "limit": 2_000}}), done)
	f.prompt("go", paddock.Interrupted)
	f.answer(paddock.Finished, reject)
	f.cfg.Model = seeingModel{}
	wantPhrases(t, f.send("@a.txt").Text(), "needs approval", "!UNSEEN")
}

func TestAPromptsModeBindsItsMentions(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{"a.txt": "CONTENT"})
	f.cfg.Permissions = []policy.Rule{marked(policy.Read, "/ws/a.txt")}
	for _, mode := range []paddock.Mode{paddock.ModeAcceptEdits, paddock.ModePlan} {
		before := 0
		if mode == paddock.ModePlan {
			before = len(f.seen.last().Messages)
		}
		f.wait(f.start(paddock.Request{Prompt: "@a.txt", Mentions: true, Mode: mode}), paddock.Finished)
		if text := transcript(f.seen.last().Messages[before:]); strings.Contains(text, "CONTENT") != (mode == paddock.ModeAcceptEdits) {
			t.Errorf("in %s, the model saw %q", mode, text)
		}
	}
}

func TestASentMessageAttachesFilesButRunsNoCommand(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{"commands/triage.md": "Triage.", "a.go": "package a"})
	stepped, model := newSteppedModel()
	f.cfg.Model = model
	run := f.start(paddock.Request{Prompt: "go"})
	stepped.want(t, "go")
	wantError(t, run.Send(t.Context(), "", llm.Text("/triage 4711")), "/triage is a command")
	for _, text := range []string{"see @a.go", "and @.env", "/tmp is full"} {
		check(t, run.Send(t.Context(), "", llm.Text(text)))
	}
	stepped.replies <- say("done")
	stepped.replies <- say("done")
	f.wait(run, paddock.Finished)
	wantPhrases(t, transcript(f.seen.last().Messages), "package a", "and @.env", "!hunter2", "/tmp is full", "!4711")
	wantPhrases(t, transcript(f.thread().Messages), "see @a.go", "!package a")
	f.wantAudit("manual mention allow", "manual mention deny")
}

func TestMentionsAreBounded(t *testing.T) {
	t.Parallel()
	files, all := map[string]string{"big.log": strings.Repeat(strings.Repeat("x", 200)+"\n", 5_000)}, ""
	for i := range 51 {
		files[fmt.Sprint("f", i)], all = "", all+fmt.Sprint(" @f", i)
	}
	f := newPromptFixture(t, files)
	f.refused(all, "51 files", "limit is 50")
	if text := f.send("@big.log").Text(); len(text) > 100_000 || !strings.Contains(text, "offset=") {
		t.Errorf("%d bytes were attached, ending in %q", len(text), text[len(text)-200:])
	}
}

func TestAMentionCountsAsARead(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{"a.txt": "one"})
	f.send("@a.txt")
	put(t, filepath.Join(f.dir, "a.txt"), "one, and the user's line")
	f.do(write("/ws/a.txt", "two"), stale)
	f.cfg.Model = seeingModel{}
	f.send("@a.txt")
	f.do(write("/ws/a.txt", "two"), "a.txt")
	f.wantFile("/ws/a.txt", "two")
}

func TestACommandsScriptsRunInTheSandbox(t *testing.T) {
	t.Parallel()
	testenv.SkipIfShort(t, "it starts sandboxes")
	f := newPromptFixture(t, map[string]string{
		"commands/look.md": "A !`echo $0; echo @a.txt` B !`cat .env; touch made; exit 3` C", "commands/hi.md": "!`echo $((6*7))`", "a.txt": "UNSEEN",
	})
	wantPhrases(t, f.send("/hi").Text(), "was not run", "no sandbox")

	f.cfg.Sandbox = needSandbox(t)
	wantPhrases(t, f.send("/look $(id);x").Text(), "A $(id);x\n@a.txt B", "!UNSEEN", "!hunter2", "exit code 3", "were not kept")
	if _, err := os.Stat(filepath.Join(f.dir, "made")); err == nil {
		t.Error("a script's write was kept")
	}

	// A command that the person typed must not lend its approval to a script.
	f.cfg.InterruptOn = map[string]paddock.Review{"execute": {}}
	run, err := f.agent().Exec(t.Context(), paddock.Request{Thread: threadID, Prompt: "true"})
	check(t, err)
	f.wait(run, paddock.Finished)
	wantPhrases(t, f.send("/hi").Text(), "needs approval", "!42")
	f.cfg.InterruptOn, f.cfg.Hooks = nil, []paddock.Hook{{On: "before_tool", Command: "exit 2"}}
	wantPhrases(t, f.send("/hi @a.txt").Text(), "a hook must check it", "!42", "Call read_file", "!UNSEEN")
	command, call := "manual command allow", "call execute allow"
	f.wantAudit(command, "call execute deny", command, call, call, call, command, "call execute interrupt",
		command, "manual mention interrupt", "call execute interrupt")
}

func TestSkillsAndFolderInstructionsOutlastCompaction(t *testing.T) {
	t.Parallel()
	f := newPromptFixture(t, map[string]string{
		"skills/brew/SKILL.md": "---\nname: brew\ndescription: d\n---\nBrew.", "skills/pour/SKILL.md": "---\nname: pour\ndescription: d\n---\nPour.",
		".claude/rules/go.md": "---\npaths: '**/*.go'\n---\nRun gofmt.", "src/a.go": "", "src/b.txt": "",
	})
	f.send("/pour")
	f.do(read("/ws/skills/brew/SKILL.md"), "Brew.")
	f.do(read("/ws/skills/gone/SKILL.md"), "!gone")
	f.do(read("/ws/src/b.txt"), "empty")
	wantPhrases(t, transcript(f.seen.last().Messages), "!Run gofmt.")
	for range 2 {
		f.do(read("/ws/src/a.go"), "Run gofmt.")
		f.do(read("/ws/src/a.go"), "empty")
		if view := transcript(f.seen.last().Messages); strings.Count(view, "Run gofmt.") != 1 {
			t.Errorf("the rule is not there once:\n%s", view)
		}
		f.cfg.Model = seeingModel{}
		check(t, f.agent().Compact(t.Context(), threadID))
		f.send("go on")
		wantPhrases(t, transcript(f.seen.last().Messages), "/ws/skills/brew/SKILL.md", "/ws/skills/pour/SKILL.md", "!gone", "!Brew.")
	}
}

func TestTheDateChangesOnlyAtMidnight(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		time.Sleep(time.Until(time.Date(now.Year(), now.Month(), now.Day()+1, 22, 30, 0, 0, time.Local)))
		first, seen, wait := time.Now(), new(spy), script.Call{Name: "wait", Args: args{}}
		hour := tool.Func("wait", "Waits.", func(context.Context, struct{}) (string, error) {
			time.Sleep(time.Hour)
			return time.Now().String(), nil
		})
		f := newFixture(t, paddock.Config{Model: script.New(calls(wait), calls(wait), done), Tools: []tool.Tool{hour}, Middleware: seen.middleware()})
		f.prompt("go", paddock.Finished)
		time.Sleep(72 * time.Hour)
		f.cfg.Model = seeingModel{}
		f.prompt("again", paddock.Finished)

		if seen.requests[0].System != seen.requests[1].System {
			t.Error("the system prompt changed within a day")
		}
		for i, days := range []int{0, 0, 1, 4} {
			wantPhrases(t, seen.requests[i].System, first.AddDate(0, 0, days).Format(time.DateOnly), "The operating system is ")
		}
	})
}
