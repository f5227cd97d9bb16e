package engine

import "github.com/paddock/paddock/llm"

// UseModels replaces the agent's models for one thread. It is documented on paddock.Agent.
func (a *Agent) UseModels(threadID string, models []llm.Model) error {
	if len(models) == 0 {
		a.threadModels.Delete(threadID)
		return nil
	}
	bound, err := a.bindModels(models[0], models[1:], a.middleware)
	if err == nil {
		a.threadModels.Store(threadID, bound)
	}
	return err
}

// onThread returns a role with the models that were chosen for a thread, if any.
func (a *Agent) onThread(r *role, threadID string) *role {
	chosen, _ := a.threadModels.Load(threadID)
	models, ok := chosen.([]*boundModel)
	if !ok || r.ownModel {
		return r
	}
	changed := *r
	changed.models = models
	return &changed
}
