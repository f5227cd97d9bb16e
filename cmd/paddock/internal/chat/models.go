package chat

import (
	"context"
	"fmt"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
)

// A modelChoice is the model that /model gave a thread.
type modelChoice struct {
	name   string // as it was typed
	models []llm.Model
}

// info describes the agent as it runs the open thread.
func (c *chat) info() paddock.Info {
	info := c.Agent.Info()
	if models := c.chosenModels[c.Thread].models; models != nil {
		info.Model, info.Fallback = models[0].Info(), nil
		for _, model := range models[1:] {
			info.Fallback = append(info.Fallback, model.Info())
		}
	}
	return info
}

func (c *chat) model(ctx context.Context, name string) error {
	if name != "" {
		if err := c.switchModel(name); err != nil {
			return fmt.Errorf("the model is still %s: %w", c.info().Model.Name, err)
		}
		c.progress.agent = c.info()
		c.refresh(ctx)
	}
	info := c.info()
	fmt.Fprintln(c, "Model:", describeModel(info.Model))
	for _, fallback := range info.Fallback {
		fmt.Fprintln(c, "Fallback:", describeModel(fallback))
	}
	if name == "" {
		c.note("/model PROVIDER:NAME switches for the rest of this thread.")
	} else {
		c.note("It answers this thread from the next message on. /model default switches back.")
	}
	return nil
}

func (c *chat) switchModel(name string) (err error) {
	choice := modelChoice{}
	if name != "default" {
		choice.name = name
		if choice.models, err = c.OpenModels(name); err != nil {
			return err
		}
	}
	if err = c.Agent.UseModels(c.Thread, choice.models...); err == nil {
		c.chosenModels[c.Thread] = choice
	}
	return err
}

func describeModel(model llm.Info) string {
	text := term.Line(model.Name)
	if model.ContextWindow > 0 {
		text += ", with a window of " + formatCount(model.ContextWindow) + " tokens"
	}
	if price := model.Price; price != nil {
		text += fmt.Sprintf(", at $%g in and $%g out for a million tokens", price.Input, price.Output)
	}
	return text
}
