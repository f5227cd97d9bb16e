package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
)

// A modeFlag is the value of --mode, which is empty if the flag is absent.
type modeFlag struct{ mode *paddock.Mode }

func (f modeFlag) String() string { return string(*f.mode) }
func (f modeFlag) Type() string   { return "string" }

func (f modeFlag) Set(name string) (err error) {
	if name == "" { // an unset shell variable must not pass for plan
		return errors.New("name default, plan or accept-edits, or leave the flag out")
	}
	*f.mode, err = paddock.ParseMode(name)
	return err
}

const threadModeUsage = "put the thread in this `MODE`: default, plan or accept-edits"

func (a *app) addModeFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(modeFlag{&a.mode}, "mode", usage)
	modes := []string{string(paddock.ModeDefault), string(paddock.ModePlan), string(paddock.ModeAcceptEdits)}
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(modes, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
