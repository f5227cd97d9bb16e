package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
)

// withCustomCommands adds the project's commands and skills to the session's own
// commands, which keep their names.
func (s *session) withCustomCommands(own []sdk.AvailableCommand) []sdk.AvailableCommand {
	// The request that opened the session has been answered, so its context has ended.
	custom, err := s.agent.Commands(context.Background(), string(s.id), "")
	if err != nil {
		s.notify("The custom commands could not be listed: " + err.Error())
	}
	offered := slices.Clone(own)
	for _, command := range custom {
		if slices.ContainsFunc(own, func(c sdk.AvailableCommand) bool { return c.Name == command.Name }) {
			continue
		}
		available := sdk.AvailableCommand{Name: command.Name, Description: command.Description}
		if command.ArgumentHint != "" {
			available.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: command.ArgumentHint}}
		}
		offered = append(offered, available)
	}
	return offered
}
