package chat

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func (c *chat) grants(ctx context.Context, _ string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	for i, grant := range thread.Grants {
		fmt.Fprintf(c, "%d  %s\n", i+1, term.Line(grant.Scope))
	}
	if len(thread.Grants) == 0 {
		c.note("Nothing is approved for the rest of this thread.")
	} else {
		c.note("/revoke N revokes one.")
	}
	return nil
}

func (c *chat) revoke(ctx context.Context, which string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	found := false
	for i, grant := range thread.Grants {
		if which != "all" && which != strconv.Itoa(i+1) && which != grant.ID {
			continue
		}
		if err := c.Agent.Revoke(ctx, c.Thread, grant.ID, c.User); err != nil {
			return err
		}
		found = true
		fmt.Fprintln(c, "Revoked:", term.Line(grant.Scope))
	}
	if !found {
		return errors.New("no grant was revoked: give a number from /grants, or all")
	}
	return nil
}
