package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/internal/webhook"
	"github.com/paddock/paddock/workspace"
)

func (a *Agent) openWebhooks(cfg Config) (err error) {
	warn := func(err error) { LogWarnings(context.Background(), []string{err.Error()}) }
	if a.webhooks, err = webhook.New(cfg.DB, cfg.Webhooks, cfg.PublicURL, warn); err == nil {
		a.histories.OnOutbox(a.webhooks.Wake)
	}
	return err
}

// DeliverWebhooks sends and retries the agent's webhook events until ctx is done.
func (a *Agent) DeliverWebhooks(ctx context.Context, report func(error)) {
	a.webhooks.Serve(ctx, report)
}

// deliveries returns the webhook deliveries that announce an interrupt.
func (r *Run) deliveries(in *Interrupt) []storage.Delivery {
	first := r.askRecord(audit.Pause, in, in.Asks[0])
	if strings.HasPrefix(first.Rule, shell.AskRule) {
		first.Rule = shell.AskRule // the rest names hosts, which are arguments
	}
	approval := webhook.Approval{
		Thread: r.Thread(), Interrupt: in.ID, User: cmp.Or(first.User, storage.Account()), Tool: first.Tool, Rule: first.Rule, Calls: len(in.Asks),
	}
	for _, ask := range in.Asks {
		for _, path := range pathsOf(ask) {
			if path != "" && !slices.Contains(approval.Paths, path) {
				approval.Paths = append(approval.Paths, path)
			}
		}
		approval.MorePaths = approval.MorePaths || ask.Set != nil && len(ask.Set.Preview) < ask.Set.Len()
	}
	return r.agent.webhooks.Deliveries(approval)
}

// pathsOf returns the path that needs approval, and then the files that the call would change.
func pathsOf(ask *thread.Ask) []string {
	paths := []string{ask.Verdict.Path}
	if ask.Set == nil {
		return paths
	}
	for _, change := range ask.Set.Preview {
		if change.After == nil || change.After.Kind != workspace.Dir {
			paths = append(paths, change.Path)
		}
	}
	return paths
}
