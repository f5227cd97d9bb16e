package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// A boundModel is a model inside the agent's middleware.
type boundModel struct {
	llm.Info
	generate ModelFunc
	secrets  []secret.Value
}

// bindModels returns a model followed by its fallback models.
func (a *Agent) bindModels(model llm.Model, fallback []llm.Model, middleware []Middleware) (bound []*boundModel, err error) {
	for _, model := range slices.Concat([]llm.Model{model}, fallback) {
		if model == nil {
			return nil, errors.New("a fallback model is nil")
		}
		b := &boundModel{model.Info(), maskReplies(model.Generate), secret.HeldBy(model)}
		if a.limits.Cost > 0 && b.Price == nil {
			return nil, fmt.Errorf("the cost cannot be limited, because the price of %s is unknown: give it one with llm.WithPrice", b.Name)
		}
		for _, m := range slices.Backward(middleware) {
			if m.Model != nil {
				b.generate = maskReplies(m.Model(b.generate))
			}
		}
		bound = append(bound, b)
	}
	return bound, nil
}

// callModel sends a request through the middleware, limits the reply to its share
// of the context window, and records the reply's model and cost.
func (w *worker) callModel(ctx context.Context, budget window.Budget, req *llm.Request, emit func(llm.Delta)) (reply *llm.Message, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the model or its middleware panicked: %v", p)
		}
	}()
	if w.model.MaxOutput > budget.Output {
		req.MaxOutput = budget.Output
	}
	if len(w.models) > 1 {
		ctx = w.withCaller(ctx) // the caller names the model in use
	}
	switch reply, err = w.model.generate(context.WithValue(ctx, maskerKey{}, w.files.Masker()), req, emit); {
	case err != nil:
		return nil, err
	case reply == nil:
		return nil, fmt.Errorf("the model %s returned neither a message nor an error", w.model.Name)
	}
	w.model.attribute(reply)
	return reply, nil
}

// attribute sets a reply's model and cost, unless the model or middleware has set them.
func (m *boundModel) attribute(reply *llm.Message) {
	if reply.Model == "" {
		reply.Model = m.Name
	}
	// A reply without token counts has a known cost only if the model is free.
	if p := m.Price; reply.Cost == nil && reply.Model == m.Name && p != nil && (reply.Usage.Total() > 0 || *p == llm.Price{}) {
		reply.Cost = new(p.Of(reply.Usage))
	}
	if reply.Cost != nil && !isAmount(*reply.Cost) {
		reply.Cost = nil
	}
}

func isAmount(dollars float64) bool { return dollars >= 0 && !math.IsInf(dollars, 0) }

// fallBack is called with the error of a request. If the model was unavailable and
// another is left to try, it switches to that one and returns nil. failures collects
// the errors of that one request.
//
// The worker stays with the new model, which spares each step the retries and keeps
// the provider's cache warm. The first model follows the last, as it may be back by then.
func (w *worker) fallBack(ctx context.Context, err error, failures *[]error) error {
	if len(w.models) == 1 || ctx.Err() != nil {
		return err
	}
	*failures = append(*failures, err)
	if !errors.Is(err, llm.ErrUnavailable) {
		return err
	}
	if len(*failures) == len(w.models) {
		return errors.Join(*failures...)
	}
	w.model = w.models[(slices.Index(w.models, w.model)+1)%len(w.models)]
	w.emit(Event{Type: eventWarning, Text: fmt.Sprintf("Falling back to %s, after this failure: %v", w.model.Name, err)})
	return w.prepare(ctx) // the window limits how much memory the system prompt holds
}
