package mcp

// AgeList makes the client's list of tools as old as it is allowed to get.
func (c *Client) AgeList() {
	aged := *c.latest.Load()
	if !aged.expires.IsZero() {
		aged.expires = aged.expires.Add(-maxListAge)
	}
	c.latest.Store(&aged)
}
