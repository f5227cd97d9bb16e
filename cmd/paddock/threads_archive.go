package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/archive"
)

func newExportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "export {ID... | --all}", Short: "Write threads to an archive: logs, contents and audit chains",
		Example:           `  paddock threads export --all | paddock threads import --database postgres://db/paddock`,
		ValidArgsFunction: a.completeThreads,
	}
	all := cmd.Flags().Bool("all", false, "export every thread")
	output := cmd.Flags().StringP("output", "o", "", "write to this `FILE` instead of standard output")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if *all == (len(ids) > 0) {
			return usageErrorf("name the threads to export, or else pass --all")
		}
		if *output == "" && term.IsTerminal(a.stdout) {
			return usageErrorf("an export is a zip file: name it with --output, or pipe it")
		}
		db, err := a.openDB(cmd.Context())
		if err != nil {
			return err
		}
		if *all {
			threads, err := db.Threads(cmd.Context(), storage.ThreadQuery{})
			if err != nil {
				return err
			}
			for _, thread := range threads {
				ids = append(ids, thread.ID)
			}
		}
		ids = slices.Compact(slices.Sorted(slices.Values(ids)))
		if err := a.writeOutput(*output, func(w io.Writer) error { return archive.Export(cmd.Context(), db, w, ids) }); err != nil {
			return err
		}
		a.warn("The stored versions of files are not masked, so the archive may hold secrets: keep it as private as the project.")
		fmt.Fprintf(a.stderr, "Exported %s.\n", term.Plural(len(ids), "thread"))
		return nil
	}
	return cmd
}

func newImportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "import [FILE]", Short: "Import threads from an archive file or standard input", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.openArchive(append(args, "-")[0])
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			db, err := a.openDB(cmd.Context())
			if err != nil {
				return err
			}
			added, err := archive.Import(cmd.Context(), db, file, info.Size())
			for _, id := range added {
				fmt.Fprintln(a.stdout, "Imported", term.Line(id))
			}
			return err
		},
	}
}

// openArchive returns a file that can seek, as a zip reader needs.
func (a *app) openArchive(name string) (*os.File, error) {
	if name != "-" {
		return os.Open(name)
	}
	if term.IsTerminal(a.stdin) {
		return nil, usageErrorf("name the file to import, or pipe it in")
	}
	file, err := os.CreateTemp("", "paddock-import-")
	if err != nil {
		return nil, err
	}
	a.onClose(func() error { return os.Remove(file.Name()) })
	if _, err := io.Copy(file, a.stdin); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// writeOutput calls write with standard output, or with a temporary file that
// replaces the named file once write has succeeded.
func (a *app) writeOutput(name string, write func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		return errors.Join(write(buffer), buffer.Flush())
	}
	if name == "" || name == "-" {
		return buffered(a.stdout)
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return usageErrorf("%s is not a regular file: name one, or leave --output out", name)
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".paddock-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(buffered(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
