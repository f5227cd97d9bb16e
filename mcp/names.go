package mcp

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/tools"
)

// localNames maps a server's names for its tools to names that providers accept. An
// entry never changes, because approvals and interrupt_on refer to the local name.
type localNames map[string]string

// assign names the tools that have no name yet. A name gets a hash of the original as
// a suffix if it is too long, is a built-in tool's name, is taken, or collides with
// another only because it was sanitised.
func (l localNames) assign(server string, names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l[name] != "" })
	if len(l)+len(names) > maxTools {
		return fmt.Errorf("it has offered more than %d different tools since it was connected", maxTools)
	}
	taken, uses := map[string]bool{}, map[string]int{}
	for _, local := range l {
		taken[local] = true
	}
	for _, name := range names {
		uses[provider.Name(server+"_"+name)]++
	}
	for _, name := range names {
		full := server + "_" + name
		local := provider.Name(full)
		if len(full) > 64 || isBuiltin(local) || taken[local] || uses[local] > 1 && provider.Name(name) != name {
			local = fmt.Sprintf("%.55s_%.4x", local, sha256.Sum256([]byte(full)))
		}
		l[name] = local
	}
	return nil
}

// isBuiltin reports whether a tool of this name would replace one that the rules apply to.
// The fetch tool of a server called web had its name first, and interrupt_on may rely on it.
func isBuiltin(name string) bool {
	return name == tools.FinalAnswer || name != tools.WebFetch && slices.Contains(tools.Builtin, name)
}
