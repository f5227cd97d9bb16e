package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/sandbox"
)

// TestMain puts the real command on PATH, as paddock.
func TestMain(m *testing.M) {
	testenv.IgnoreManagedFile()
	testscript.Main(m, map[string]func(){"paddock": main, "paddock-cut-off": mainCutOff})
}

// mainCutOff is the command, but exits with status 9 just before it would replace a file.
func mainCutOff() {
	diskfs.Hook.Store(new(func(op string) error {
		if op == "exchange" {
			os.Exit(9)
		}
		return nil
	}))
	main()
}

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/script/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			env := needs(t, file)
			testscript.Run(t, testscript.Params{
				Files: []string{file},
				Setup: func(e *testscript.Env) error {
					e.Vars = append(e.Vars, append(env, "XDG_STATE_HOME="+t.TempDir(), "XDG_CONFIG_HOME="+t.TempDir())...)
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits": exits, "ends": ends, "example": copyExample,
					"provider": func(ts *testscript.TestScript, _ bool, args []string) { startProvider(t, ts, args) },
				},
			})
		})
	}
}

// needs provides what a script's first line, "# needs: sandbox postgres PROGRAM", asks for.
// Under -short it skips a script that needs anything.
func needs(t *testing.T, file string) (env []string) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	first, _, _ := strings.Cut(string(data), "\n")
	_, wanted, _ := strings.Cut(first, "# needs:")
	for need := range strings.FieldsSeq(wanted) {
		testenv.SkipIfShort(t, "starts "+need)
		switch need {
		case "postgres":
			env = append(env, "POSTGRES="+pgtest.URL(t))
		case "sandbox":
			if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
				testenv.Missing(t, err.Error())
			}
		default:
			testenv.Program(t, need)
		}
	}
	return env
}

// exits STATUS COMMAND... runs a command and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// ends STATUS checks that standard output is JSON Lines with one end line, the
// last. It sets $THREAD and $INTERRUPT from that.
func ends(ts *testscript.TestScript, _ bool, args []string) {
	var last struct {
		Type, Status string
		Thread       *string `json:"thread_id"`
		Interrupts   []struct{ ID string }
	}
	for line := range bytes.Lines([]byte(ts.ReadFile("stdout"))) {
		if last.Type == "end" {
			ts.Fatalf("a line follows the end: %s", line)
		}
		ts.Check(json.Unmarshal(line, &last))
	}
	if last.Type != "end" || last.Status != args[0] || last.Thread == nil || last.Interrupts == nil {
		ts.Fatalf("the last line is %+v, want an end with the status %s", last, args[0])
	}
	ts.Setenv("THREAD", *last.Thread)
	for _, interrupt := range last.Interrupts {
		ts.Setenv("INTERRUPT", interrupt.ID)
	}
}

// example NAME copies an example into the working folder.
func copyExample(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS(filepath.Join("../../examples", args[0]))))
}

// provider API SCRIPT serves a script through a provider's API, at $URL and for the key $KEY.
// With "refuses" in place of a script, it refuses every request.
func startProvider(t *testing.T, ts *testscript.TestScript, args []string) {
	var model llm.Model = providertest.Func(providertest.Refuse)
	if args[1] != "refuses" {
		var err error
		model, err = script.Load(ts.MkAbs(args[1]))
		ts.Check(err)
	}
	key := "key-of-" + args[0]
	server := providertest.Start(t, providertest.Config{API: providertest.API(args[0]), Model: model, Key: key, Thinking: true})
	ts.Setenv("URL", server.URL)
	ts.Setenv("KEY", key)
}
