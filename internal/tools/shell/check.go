package shell

import "github.com/paddock/paddock/sandbox"

// Check returns the errors that [New] would find in cfg regardless of the mounts.
// It does not start a sandbox.
func Check(cfg sandbox.Config) error {
	_, err := resolveConfig(cfg, nil)
	if err == nil {
		_, err = newCommandPolicy(cfg.AllowCommands, cfg.DenyCommands)
	}
	return err
}
