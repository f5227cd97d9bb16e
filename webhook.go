package paddock

import "context"

// A Webhook is told when a thread starts and stops waiting for approval. Its events
// name the tool, the rule and the paths, and never hold arguments or contents.
//
// Events are stored with the pause. The agent tries once to send each, in the
// background, and [Agent.Close] waits up to five seconds for that. A failure is logged
// to the default [log/slog] logger and never affects a run. For retries, serve the
// agent or call [Agent.DeliverWebhooks].
type Webhook struct {
	// Name identifies the webhook in messages, which never show URL or Secret.
	// The default is its position in [Config.Webhooks].
	Name string
	URL  string
	// Secret signs the events, as Standard Webhooks specifies. It starts with
	// "whsec_", and is required unless Slack is set.
	Secret string
	// Slack says that URL is an incoming webhook of Slack, which gets a message
	// in place of each event.
	Slack bool
}

// DeliverWebhooks sends the agent's webhook events, and retries those that fail, until
// ctx is done. Processes that share a store share the work. It calls report,
// concurrently, with nil after each delivery and with an error after each failure.
//
// It returns at once if the agent has no webhooks. A server calls it for its agents.
func (a *Agent) DeliverWebhooks(ctx context.Context, report func(error)) {
	a.engine.DeliverWebhooks(ctx, report)
}
