package workspace_test

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/workspace"
)

// A tool takes its files from the context of its call. Called outside a run, as
// here, it has none.
func ExampleFrom() {
	archive := func(ctx context.Context, name string) error {
		files := workspace.From(ctx)
		data, err := files.ReadFile(ctx, "/inbox/"+name)
		if err != nil {
			return err
		}
		// The two changes are applied together, or held together for approval.
		if err := files.WriteFile(ctx, "/archive/"+name, data); err != nil {
			return err
		}
		return files.Remove(ctx, "/inbox/"+name)
	}

	fmt.Println(archive(context.Background(), "report.md"))
	// Output: workspace: the context has no files: use the context of a tool call, or NewContext in a test
}
