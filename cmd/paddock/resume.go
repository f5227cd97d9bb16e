package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/policy"
)

// noReason is the value of a bare --reject.
const noReason = " "

type resumeFlags struct {
	approve                               bool
	reject, respond, decisions, interrupt string
}

func newResumeCommand(a *app) *cobra.Command {
	var flags resumeFlags
	cmd := &cobra.Command{
		Use:   "resume ID",
		Short: "Answer a thread's pending approval or question, or continue an aborted run",
		Example: `  paddock resume 42 --approve
  paddock resume 42 --reject="Keep the old name"
  paddock resume 42 --respond "Use PostgreSQL"
  paddock resume 42 --decisions '{"decisions":[{"type":"approve"},{"type":"reject"}]}'`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				a.end.thread = args[0]
			}
			if len(args) > 1 && flags.reject == noReason {
				return fmt.Errorf("join the reason to the flag with an equals sign: --reject=%q", strings.Join(args[1:], " "))
			}
			return exactArgs(1)(cmd, args)
		},
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset shell variable must not turn this into an answer to whichever interrupt is
			// pending.
			if cmd.Flags().Changed("interrupt") && flags.interrupt == "" {
				return usageErrorf("--interrupt is empty: give the interrupt's id, or leave the flag out")
			}
			decide, err := flags.decider(cmd)
			if err != nil {
				return err
			}
			return a.resume(cmd.Context(), args[0], flags.interrupt, decide)
		},
	}
	cmd.Flags().BoolVar(&flags.approve, "approve", false, "approve every pending action")
	cmd.Flags().StringVar(&flags.reject, "reject", "", "reject every pending action, and tell the model `WHY`")
	cmd.Flags().Lookup("reject").NoOptDefVal = noReason
	cmd.Flags().StringVar(&flags.respond, "respond", "", "answer the first pending action, such as a question, with `TEXT`")
	cmd.Flags().StringVar(&flags.decisions, "decisions", "", "answer the actions in order, as `JSON`")
	cmd.Flags().StringVar(&flags.interrupt, "interrupt", "", "answer only if the pending interrupt has this `ID`")
	cmd.MarkFlagsMutuallyExclusive("approve", "reject", "respond", "decisions")
	a.end.addFlag(cmd)
	a.addModelFlag(cmd)
	a.addModeFlag(cmd, threadModeUsage)
	return cmd
}

// A decider returns the decisions for an interrupt that has the given number of actions.
type decider func(actions int) []paddock.Decision

// decider returns the answer that the flags give, or nil if they give none.
func (f resumeFlags) decider(cmd *cobra.Command) (decider, error) {
	all := func(decision paddock.Decision) decider {
		return func(actions int) []paddock.Decision { return slices.Repeat([]paddock.Decision{decision}, actions) }
	}
	switch {
	case f.approve:
		return all(paddock.Decision{Type: paddock.Approve}), nil
	case cmd.Flags().Changed("reject"):
		return all(paddock.Decision{Type: paddock.Reject, Message: strings.TrimSpace(f.reject)}), nil
	case cmd.Flags().Changed("respond") && strings.TrimSpace(f.respond) == "":
		return nil, usageErrorf("--respond is empty: give the answer, or decline with --reject")
	case cmd.Flags().Changed("respond"):
		return func(int) []paddock.Decision { return []paddock.Decision{{Type: paddock.Respond, Message: f.respond}} }, nil
	case cmd.Flags().Changed("decisions"):
		decisions, err := paddock.ParseDecisions([]byte(f.decisions))
		return func(int) []paddock.Decision { return decisions }, err
	}
	return nil, nil
}

func (a *app) resume(ctx context.Context, id, interrupt string, decide decider) error {
	agent, thread, err := a.openToResume(ctx, id)
	if err != nil {
		return err
	}
	turn := a.newTurn(agent)
	turn.expectCalls(thread)

	var run *paddock.Run
	var refusal error // of an answer that came too late
	switch pending := thread.Interrupt; {
	case pending == nil && (decide != nil || interrupt != "") && thread.Unfinished:
		return fmt.Errorf("thread %q has no pending approval: to continue its run, use %s", id, a.commandLine("resume", id))
	case pending == nil && (decide != nil || interrupt != ""):
		return fmt.Errorf("thread %q has no pending approval: it was answered already, or there was none", id)
	case pending == nil && !thread.Unfinished:
		return fmt.Errorf("thread %q has finished its turn: to start another, use paddock run --thread", id)
	case pending == nil:
		run, err = agent.Start(ctx, paddock.Request{Thread: id, Mode: a.mode})
	case interrupt != "" && interrupt != pending.ID:
		a.end.result.Interrupt = pending
		return usageErrorf("thread %q is waiting on interrupt %s, not %s: see it with %s", id, pending.ID, interrupt, a.commandLine("threads show", id))
	case pending.Expired():
		a.warn("the time to approve ended at " + pending.Expires.Format(time.RFC3339) + ", so the call is rejected")
		if run, err = agent.Start(ctx, paddock.Request{Thread: id, Mode: a.mode}); err == nil && decide != nil {
			refusal = pending.CheckFrom(osUser(), policy.Groups{}, decide(len(pending.Actions)))
		}
	case decide == nil:
		a.end.result = paddock.Result{Status: paddock.Interrupted, Interrupt: pending}
		if err = agent.SetMode(ctx, id, a.mode, osUser()); err == nil { // it holds even if nothing is decided
			run, err = turn.review(ctx, id, pending)
		}
	default:
		a.end.result.Interrupt = pending // it stays pending if the answer is rejected
		run, err = turn.answer(ctx, id, pending, decide(len(pending.Actions)))
	}
	if err != nil {
		return err
	}
	if err := turn.follow(ctx, run); err != nil || refusal != nil || !isExecTurn(thread) {
		return cmp.Or(refusal, err)
	}
	// No model is there to notice that approved writes were lost.
	record, err := a.execRecord(ctx, id)
	if err != nil || record.Decision == string(paddock.Reject) {
		return err
	}
	return execFailure(record)
}
