package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

type workflowJob struct {
	Permissions, Env map[string]string
	Steps            []struct {
		Name, Uses, Run, If string
		Env                 map[string]string
	}
}

// A runner plays the example workflow. It runs each script as written, and does
// the work of the checkout and artifact actions itself.
type runner struct {
	*testing.T
	dir  string
	jobs map[string]workflowJob
}

const (
	// oddText would do something if a shell, the runner or Markdown interpreted it.
	oddText = "$(touch expanded) `touch expanded` \"; <img src=x> @team\n::error::forged"

	fixingScript = `
steps:
  - calls: [{name: read_file, args: {file_path: /workspace/price.sh}}]
  - calls: [{name: edit_file, args: {file_path: /workspace/price.sh, old_string: "100 + 10", new_string: "100 - 10"}}]
  - calls: [{name: write_file, args: {file_path: "/workspace/$(touch expanded) <img src=x>\n@team", content: "note\r\n"}}]
  - calls: [{name: write_file, args: {file_path: /workspace/.github/workflows/new.yml, content: "on: push"}}]
  - calls: [{name: execute, args: {command: make test}}]
  - text: "Fixed.\n::error::forged"
`
)

func newRunner(t *testing.T, script string) *runner {
	testenv.SkipIfShort(t, "starts the sandbox")
	for _, program := range []string{"git", "make", "bash"} {
		testenv.Program(t, program)
	}
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
	t.Parallel()
	r := &runner{T: t, dir: t.TempDir()}
	var workflow struct{ Jobs map[string]workflowJob }
	r.check(yaml.Unmarshal([]byte(r.read("../../examples/ci/fix-tests.yml")), &workflow))
	r.jobs = workflow.Jobs
	config := regexp.MustCompile(`(?m)^model: .*`).ReplaceAllLiteralString(r.read("../../examples/ci/paddock.ci.yaml"), "model: script:"+r.path("script.yaml"))
	for name, content := range map[string]string{
		"script.yaml":             script,
		"gitconfig":               "[user]\nname = Test\nemail = test@example.com\n",
		"bin/go":                  "#!/bin/sh\n", // the test binary is already on the path, as paddock
		"bin/gh":                  "#!/bin/sh\nprintf '%s\\n' \"$GH_TOKEN $*\" >> \"$HOME/gh.log\"\n",
		"project/paddock.ci.yaml": config,
		"project/Makefile":        "test:\n\ttest \"$$(sh price.sh)\" = 90\n",
		"project/price.sh":        "echo $((100 + 10))\n",
	} {
		r.check(errors.Join(os.MkdirAll(filepath.Dir(r.path(name)), 0o755), os.WriteFile(r.path(name), []byte(content), 0o755)))
	}
	r.sh("cd project; git init -qb main; git add .; git commit -qm first; git clone -q --bare . ../remote")
	return r
}

func (r *runner) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *runner) path(name string) string { return filepath.Join(r.dir, name) }

func (r *runner) read(name string) string {
	r.Helper()
	data, err := os.ReadFile(name)
	r.check(err)
	return string(data)
}

func (r *runner) bash(dir, script string, env ...string) (string, error) {
	cmd := exec.CommandContext(r.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir = r.path(dir)
	cmd.Env = append(env, "PATH="+r.path("bin")+":"+os.Getenv("PATH"), "HOME="+r.dir, "GIT_CONFIG_GLOBAL="+r.path("gitconfig"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (r *runner) sh(script string) string {
	r.Helper()
	out, err := r.bash(".", script)
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// job runs a job's steps until one fails, and returns what they printed.
func (r *runner) job(name string) (log string, err error) {
	job, temp := r.jobs[name], r.path(name+"-temp")
	r.check(errors.Join(os.Mkdir(temp, 0o755), os.WriteFile(temp+"/output", nil, 0o644)))
	expressions := strings.NewReplacer("${{ inputs.hint }}", oddText, "${{ github.token }}", "token-of-"+name, "${{ secrets.ANTHROPIC_API_KEY }}", "key")
	for _, step := range job.Steps {
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case step.If != "" && !r.changed():
		case action == "actions/checkout":
			r.sh("git clone -q remote " + name)
		case action == "actions/upload-artifact":
			r.sh("cp -r " + name + "-temp/fix artifact")
		case action == "actions/download-artifact":
			r.sh("cp -r artifact " + name + "-temp/fix")
		case strings.Contains(step.Run, "${{"):
			r.Fatalf("step %q pastes an expression into its script", step.Name)
		case step.Run != "":
			env := []string{
				"RUNNER_TEMP=" + temp, "GITHUB_OUTPUT=" + temp + "/output", "GITHUB_STEP_SUMMARY=" + temp + "/summary",
				"GITHUB_RUN_ID=7", "GITHUB_RUN_ATTEMPT=1", "GITHUB_REF_NAME=main",
			}
			for _, vars := range []map[string]string{job.Env, step.Env} {
				for key, value := range vars {
					env = append(env, key+"="+expressions.Replace(value))
				}
			}
			out, err := r.bash(name, step.Run, env...)
			if log += out; err != nil {
				return log, err
			}
		}
	}
	return log, nil
}

func (r *runner) changed() bool { return r.read(r.path("fix-temp/output")) == "changed=true\n" }

func (r *runner) mustPass(job string) string {
	r.Helper()
	log, err := r.job(job)
	if err != nil {
		r.Fatalf("job %s: %v\n%s", job, err, log)
	}
	return log
}

func TestWorkflowOpensAPullRequest(t *testing.T) {
	r := newRunner(t, fixingScript)
	if permissions := r.jobs["fix"].Permissions; len(permissions) != 1 || permissions["contents"] != "read" {
		t.Errorf("the agent's job has the permissions %v", permissions)
	}
	log := r.mustPass("fix")
	if !regexp.MustCompile(`(?s)^::stop-commands::[-\w]+\n.*\n::error::forged\n.*\n::[-\w]+::\n$`).MatchString(log) || !r.changed() {
		t.Fatalf("the model's text is not between the stop and the resumption of commands, or nothing changed:\n%s", log)
	}
	r.mustPass("pull-request")

	r.sh("git clone -qb paddock/fix-7-1 remote review; make -C review test; diff -r -x .git fix review; test ! -e review/.github; test -z \"$(find . -name expanded)\"")
	want := "token-of-pull-request pr create --base main --head paddock/fix-7-1 --title Fix the failing test --body-file " + r.path("pull-request-temp/fix/summary.md\n")
	if calls := r.read(r.path("gh.log")); !strings.HasSuffix(calls, want) {
		t.Errorf("gh was called as %q, want %q", calls, want)
	}
	body := r.read(r.path("pull-request-temp/fix/summary.md"))
	for _, line := range []string{"- Changed `price.sh`\n", "- Added `$(touch expanded) <img src=x>\\n@team`\n", "- `make test`: exit 0\n", ".github/workflows/new.yml` by `"} {
		if !strings.Contains(body, line) {
			t.Errorf("the description lacks %q:\n%s", line, body)
		}
	}
}

func TestWorkflowDoesNotTakeTheModelsWord(t *testing.T) {
	r := newRunner(t, "steps: [{text: Fixed.}]")
	if log, err := r.job("fix"); err == nil || r.changed() || !strings.Contains(log, "Fixed.") {
		t.Errorf("got %v, want a failure after the run:\n%s", err, log)
	}
}

func TestWorkflowLeavesPassingTestsAlone(t *testing.T) {
	r := newRunner(t, fixingScript)
	r.sh("cd project; echo 'echo 90' > price.sh; git commit -qam fixed; git push -q ../remote main")
	if log := r.mustPass("fix"); r.changed() || !strings.Contains(log, "nothing to fix") {
		t.Error(log)
	}
}

func TestWorkflowRefusesAPatchToItsOwnRules(t *testing.T) {
	r := newRunner(t, fixingScript)
	r.sh("mkdir artifact; cd project; echo '# changed' >> paddock.ci.yaml; git diff > ../artifact/fix.patch")
	if log, err := r.job("pull-request"); err == nil || !strings.Contains(log, "it is refused") || r.sh("git -C remote branch") != "* main\n" {
		t.Errorf("got %v, want a refusal and no branch:\n%s", err, log)
	}
}
