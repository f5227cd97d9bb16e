package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

const maxPolicyTest = 16 << 20

const policyModeUsage = "judge as in this `MODE`: default, plan or accept-edits"

func newPolicyCommand(a *app) *cobra.Command {
	return group("policy", "Check, explain and test the rules", newCheckCommand(a), newExplainCommand(a), newTestCommand(a))
}

// openRules returns an agent for evaluating the rules. It opens the database only
// if a store mount keeps files there.
func (a *app) openRules(ctx context.Context) (*paddock.Agent, error) {
	agent, err := a.buildAgent(ctx, config.Options{Offline: true, Store: store.Memory()})
	if err == nil && slices.ContainsFunc(agent.Info().Mounts, func(m paddock.MountInfo) bool { return m.Kind == "store" }) {
		return a.openOffline(ctx)
	}
	return agent, err
}

// openWorkspace returns the workspace of the agent that openRules returns.
func (a *app) openWorkspace(ctx context.Context) (*paddock.Workspace, error) {
	agent, err := a.openRules(ctx)
	if err != nil {
		return nil, err
	}
	files, err := agent.Workspace(ctx, "", "")
	if err == nil {
		a.onClose(files.Close)
	}
	return files, err
}

func newCheckCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Report likely mistakes in the rules, and how to fix each", Args: exactArgs(0)}
	asJSON := cmd.Flags().Bool("json", false, "write JSON Lines")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		agent, err := a.openRules(cmd.Context())
		if err != nil {
			return err
		}
		findings, err := agent.Check(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			err = writeLines(a, findings)
		} else {
			a.showFindings(findings)
		}
		if err == nil && (countErrors(findings) > 0 || *strict && len(findings) > 0) {
			return errReported
		}
		return err
	}
	return cmd
}

func (a *app) showFindings(findings []paddock.Finding) {
	style := term.StyleOf(a.stdout)
	for _, finding := range findings {
		place, paint := a.configFlag, style.Yellow
		if finding.Layer != "" {
			place = fmt.Sprint(finding.Layer, ":", a.file.LayerRuleLine(finding.Layer, finding.Rule))
		} else if finding.Rule > 0 && finding.Subagent == "" {
			place += fmt.Sprint(":", a.file.RuleLine(finding.Rule))
		}
		if finding.Severity == "error" {
			paint = style.Red
		}
		fmt.Fprintf(a.stdout, "%s: %s: %s %s\n  fix: %s\n", term.Line(place), paint(finding.Severity),
			term.Line(finding.Message), style.Dim("["+finding.Code+"]"), term.Line(finding.Mend))
	}
	fmt.Fprintf(a.stdout, "%s: %s.\n", term.Line(a.configFlag), summarize(findings))
}

func summarize(findings []paddock.Finding) string {
	if len(findings) == 0 {
		return "no problems found"
	}
	failures := countErrors(findings)
	return term.Plural(failures, "error") + ", " + term.Plural(len(findings)-failures, "warning")
}

func countErrors(findings []paddock.Finding) (count int) {
	for _, finding := range findings {
		if finding.Severity == "error" {
			count++
		}
	}
	return count
}

func newExplainCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain {read|write} PATH", Short: "Show the verdict for one path, and the rule that decides it",
		Example: "  paddock policy explain read /workspace/.env", Args: exactArgs(2), ValidArgs: []string{"read", "write"},
	}
	asJSON := cmd.Flags().Bool("json", false, "write JSON")
	a.addModeFlag(cmd, policyModeUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var ops policy.Op
		if err := ops.UnmarshalText([]byte(args[0])); err != nil {
			return usageErrorf("%w", err)
		}
		files, err := a.openWorkspace(cmd.Context())
		if err != nil {
			return err
		}
		verdicts, err := a.explain(cmd.Context(), files, ops, args[1])
		if err != nil || *asJSON {
			return errors.Join(err, writeLines(a, verdicts))
		}
		for _, v := range verdicts {
			fmt.Fprintf(a.stdout, "%s: %s %s\n  %s\n", term.StyleOf(a.stdout).Mode(v.Mode), v.Op, term.Line(v.Path), reason(v.Verdict))
			if v.AcceptEdits {
				fmt.Fprintln(a.stdout, "  accept-edits mode allows it without asking")
			}
			for _, q := range v.Approvers {
				needs := fmt.Sprintf("needs %s from %s", term.Plural(q.Count, "approval"), review.Names(q))
				if q.Rule != v.Rule {
					needs += ", under " + q.Rule
				}
				fmt.Fprintln(a.stdout, " ", term.Line(needs))
			}
		}
		return nil
	}
	return cmd
}

// explain returns a verdict for each operation in ops.
func (a *app) explain(ctx context.Context, files *paddock.Workspace, ops policy.Op, path string) (verdicts []review.Explanation, err error) {
	if !strings.HasPrefix(path, "/") {
		// Resolving ".env" against the root would explain a file that the user did not mean.
		return nil, usageErrorf("%q is not absolute: write the path as the agent sees it, such as /workspace/README.md", path)
	}
	for _, op := range []policy.Op{policy.Read, policy.Write} {
		if ops&op == 0 {
			continue
		}
		verdict, err := review.ExplainIn(ctx, files, a.mode, op, path)
		if errors.Is(err, fs.ErrInvalid) {
			return nil, usageErrorf("%w", err)
		} else if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

func newTestCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "test FILE", Short: "Compare the rules with a table of expected verdicts", Args: exactArgs(1),
		Long: `Compare the rules with a table of expected verdicts. Each line of FILE has an
operation, a path and a verdict. Lines that begin with # are comments.

  read        /workspace/src/main.go   allow
  write       /workspace/src/main.go   interrupt
  read,write  /workspace/.env          deny`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.testPolicy(cmd.Context(), args[0]) },
	}
	a.addModeFlag(cmd, policyModeUsage)
	return cmd
}

func (a *app) testPolicy(ctx context.Context, name string) error {
	table, err := readExpectations(ctx, name)
	if err != nil {
		return usageErrorf("%w", err)
	}
	files, err := a.openWorkspace(ctx)
	if err != nil {
		return err
	}
	style, passed, failed := term.StyleOf(a.stdout), 0, 0
	for _, row := range table {
		verdicts, err := a.explain(ctx, files, row.ops, row.path)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, row.line, err)
		}
		for _, v := range verdicts {
			if v.Mode == row.mode {
				passed++
				continue
			}
			failed++
			fmt.Fprintf(a.stdout, "%s:%d: %s %s: expected %s, got %s %s\n",
				term.Line(name), row.line, v.Op, term.Line(row.path), style.Mode(row.mode), style.Mode(v.Mode), reason(v.Verdict))
		}
	}
	if fmt.Fprintf(a.stdout, "%d passed, %d failed.\n", passed, failed); failed > 0 {
		return errReported
	}
	return nil
}

// An expectation is a line of a policy test.
type expectation struct {
	line int
	ops  policy.Op
	path string
	mode policy.Mode
}

func readExpectations(ctx context.Context, name string) (table []expectation, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := readText(ctx, file, maxPolicyTest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r", "\n"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		row := expectation{line: i + 1}
		if err := row.parse(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, row.line, err)
		}
		table = append(table, row)
	}
	if table == nil {
		return nil, fmt.Errorf("%s has no cases: add lines such as: read /workspace/.env deny", name)
	}
	return table, nil
}

// parse reads one line of a policy test. The path runs from the first slash up to
// the last word, so it may contain spaces.
func (e *expectation) parse(line string) error {
	words := strings.Fields(line)
	verdict := words[len(words)-1]
	ops, path, found := strings.Cut(strings.TrimSuffix(line, verdict), "/")
	if !found || strings.TrimSpace(ops) == "" || strings.TrimSpace(ops) == ops || strings.Contains(path, " # ") {
		return fmt.Errorf("write an operation, an absolute path and a verdict, as in \"read /workspace/.env deny\", not %.80q", line)
	}
	e.path = strings.TrimSpace("/" + path)
	if err := e.ops.UnmarshalText([]byte(ops)); err != nil {
		return err
	}
	return e.mode.UnmarshalText([]byte(verdict))
}

// reason says what decided a verdict. The label of a rule is a name, and most
// other labels are sentences.
func reason(v policy.Verdict) string {
	if strings.HasPrefix(v.Rule, "rule ") || strings.HasPrefix(v.Rule, "built-in default") || strings.HasPrefix(v.Rule, "plan mode") {
		return "by " + term.Line(v.Rule)
	}
	return "because " + term.Line(v.Rule)
}
