package paddock

import "github.com/paddock/paddock/llm"

// UseModels makes a thread's later runs use the first of models, with the others as
// its fallback. It applies to the main agent, and to subagents that have no model of
// their own. With no models, the thread returns to [Config.Model].
//
// The choice is not stored, so it holds only for this agent. A key that does not come
// from its provider's usual variable is masked only if it is in [Config.Secrets].
func (a *Agent) UseModels(threadID string, models ...llm.Model) error {
	return a.engine.UseModels(threadID, models)
}
