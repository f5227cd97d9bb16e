package paddock

import "context"

// Exec is like [Agent.Start], but req.Prompt is a shell command that a person has typed.
// It runs in the sandbox under the rules, as a turn of its own with one call of execute,
// whose writes may wait for approval and can be undone. No model is called and no [Hook]
// runs. The model sees the command and its output with the next prompt.
//
// The execute entry of [Config.InterruptOn] does not apply, but a layer's does. Exec
// fails with [ErrInvalid] if the agent has no sandbox, or an unconfined one.
func (a *Agent) Exec(ctx context.Context, req Request) (*Run, error) {
	run, err := a.engine.Exec(ctx, engineRequest(req))
	if err != nil {
		return nil, err
	}
	return &Run{run}, nil
}
