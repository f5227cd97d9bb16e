package shell

import "github.com/paddock/paddock/sandbox"

// Check reports what [New] would refuse in cfg whatever the mounts are. It starts nothing.
func Check(cfg sandbox.Config) error {
	_, err := complete(cfg, nil)
	if err == nil {
		_, err = newScreen(cfg.AllowCommands, cfg.DenyCommands)
	}
	return err
}
