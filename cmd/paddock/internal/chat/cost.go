package chat

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
)

func (c *chat) cost(ctx context.Context, _ string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(c, "Latest turn:", thread.TurnCost)
	count := func(tokens int) string { return humanize.Comma(int64(tokens)) }
	fmt.Fprintf(c, "This thread: %v, for %s tokens in (%s cached) and %s out\n",
		thread.Cost, count(thread.Usage.Input), count(thread.Usage.CacheRead), count(thread.Usage.Output))
	if unpriced := thread.Cost.Unpriced; unpriced > 0 {
		c.note(fmt.Sprintf("Replies with no known cost: %d. If the model's price is unknown, set model.price for later ones.", unpriced))
	}
	return nil
}
