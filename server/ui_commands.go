package server

import "github.com/paddock/paddock/server/internal/wire"

// listCommands sends the custom commands and skills that a prompt can run.
func listCommands(in scope) error {
	commands, err := in.agent.Commands(in.ctx, in.row.ID, in.user.Name)
	if err != nil {
		return err
	}
	return in.reply(wire.List(commands))
}
