package chat

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

const maxMemoryFile = 4 << 20

func (c *chat) memory(ctx context.Context, argument string) error {
	paths := c.Agent.Info().Memory
	verb, file, _ := strings.Cut(argument, " ")
	switch {
	case verb == "":
	case verb != "edit":
		return errors.New("the usage is /memory, or /memory edit [PATH]")
	case file == "" && len(paths) == 1:
		return c.editMemory(ctx, paths[0])
	case slices.Contains(paths, file):
		return c.editMemory(ctx, file)
	case len(paths) > 0:
		return fmt.Errorf("name one of the memory files: %s", strings.Join(paths, ", "))
	}
	if len(paths) == 0 {
		c.note("There are no memory files: list some under memory in the configuration.")
	}
	width, _ := c.size()
	for _, file := range paths {
		fmt.Fprintln(c, c.style.Bold(term.Line(file)))
		content, err := c.read(ctx, file)
		if err != nil {
			c.note("  " + term.Line(err.Error()))
		}
		for line := range strings.Lines(term.Prose(string(content))) {
			for _, row := range term.Wrap(strings.TrimSuffix(line, "\n"), width-4) {
				fmt.Fprintln(c, c.style.Dim("  │ ")+row)
			}
		}
	}
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	for _, skill := range thread.Loaded.Skills {
		fmt.Fprintln(c, c.style.Bold("Skill "+term.Line(skill.Name)+":"), firstLine(skill.Description))
	}
	return nil
}

func (c *chat) read(ctx context.Context, file string) ([]byte, error) {
	files, err := c.Agent.Workspace(ctx, c.Thread, "")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	content, err := files.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, maxMemoryFile+1))
	if len(data) > maxMemoryFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", file, maxMemoryFile>>20)
	}
	return data, err
}

// editMemory opens a memory file in the user's editor. The save is checked against
// the rules and audited, and fails if someone else changed the file in the
// meantime.
func (c *chat) editMemory(ctx context.Context, file string) error {
	before, err := c.read(ctx, file)
	hash := fmt.Sprintf("%x", sha256.Sum256(before))
	if errors.Is(err, fs.ErrNotExist) {
		hash = ""
	} else if err != nil {
		return err
	}
	var after string
	if err := c.release(ctx, func() (err error) { after, err = term.Edit(string(before), path.Ext(file)); return err }); err != nil {
		return err
	}
	if after == string(before) {
		c.note("Nothing was changed.")
		return nil
	}
	update := paddock.Update{Thread: c.Thread, Files: map[string][]byte{file: []byte(after)}, Expect: map[string]string{file: hash}}
	if _, err := c.Agent.Update(ctx, update); err != nil {
		return fmt.Errorf("%w\nYour text was not saved. Here it is:\n%s", err, after)
	}
	c.note("Saved. The agent reads it from the next message on.")
	return nil
}
