package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/agentfiles"
)

// An Import says what became of something in another agent's file.
type Import struct {
	File string
	What string // such as "subagent critic"; empty for the whole file
	// NotTaken is the reason why it is not used. It is empty if it is used.
	NotTaken string
	// Restriction says that the agent can do something that the file forbids or checks.
	Restriction bool
}

// String returns the import as one line of a report.
func (i Import) String() string {
	return strings.Join(slices.DeleteFunc([]string{i.File, i.What, i.NotTaken}, func(part string) bool { return part == "" }), ": ")
}

// imports holds what [Load] found in the files that mcp_files, settings_files and subagent_files name.
type imports struct {
	report []Import
	// warnings are the servers and subagents that are left out, which each run mentions.
	warnings []Import
	// protected are the host paths that all this was read from.
	protected []string

	// servers has the file of each MCP server, including those that are left out.
	servers map[string]string
	// unknownServers is set if a file of servers could not be read.
	unknownServers bool
	// restricted has every entry for a server, since one that is replaced still restricts it.
	restricted []agentfiles.Server

	settings  []importedSettings
	subagents []importedSubagent
}

// Imports returns what is and is not used of the files that mcp_files, settings_files
// and subagent_files name.
func (f *File) Imports() []Import { return slices.Clone(f.imports.report) }

// readImports reads other agents' files. Only a settings file can make it fail, because
// leaving out a server or a subagent takes nothing but powers from the agent.
func (f *File) readImports() error {
	f.readServers()
	if err := f.readSettings(); err != nil {
		return err
	}
	f.dropDisabledServers()
	f.readSubagents()
	return nil
}

// named returns the host paths that the outer files and then the project name, and protects them.
func (f *File) named(own []string, ofOuter func(outerDocument) []string) (paths []string) {
	for _, o := range f.outer {
		for _, typed := range ofOuter(o.doc) {
			paths = append(paths, o.hostPath(typed))
		}
	}
	for _, typed := range own {
		paths = append(paths, f.hostPath(typed))
	}
	f.imports.protected = append(f.imports.protected, paths...)
	return paths
}

// shown returns a host path for a message.
func (f *File) shown(path string) string {
	if relative, err := filepath.Rel(filepath.Dir(f.path), path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}

func (f *File) took(file, what string) {
	f.imports.report = append(f.imports.report, Import{File: f.shown(file), What: what})
}

func (f *File) noted(file string, notes ...agentfiles.Note) {
	for _, note := range notes {
		f.imports.report = append(f.imports.report, Import{f.shown(file), note.What, note.Why, note.Restriction})
	}
}

func (f *File) leftOut(file, what string, why error) {
	left := Import{File: f.shown(file), What: what, NotTaken: strings.ReplaceAll(why.Error(), "\n", "; ")}
	f.imports.report, f.imports.warnings = append(f.imports.report, left), append(f.imports.warnings, left)
}

// diskMounts returns the host folders that the agent sees.
func (f *File) diskMounts() (mounts []agentfiles.Mount) {
	for _, at := range slices.Sorted(maps.Keys(f.doc.Mounts)) {
		if disk := f.doc.Mounts[at].Disk; disk != "" {
			mounts = append(mounts, agentfiles.Mount{Host: realPath(f.hostPath(disk)), Path: at})
		}
	}
	return mounts
}

// addImports completes a configuration with what was read from other agents' files.
func (f *File) addImports(cfg *paddock.Config, servers *mcpSet, opts Options) {
	cfg.ProtectedPaths = append(cfg.ProtectedPaths, f.imports.protected...)
	f.addSettings(cfg, servers)
	f.restrictServers(cfg, servers)
	f.addSubagents(cfg, servers, opts)
	if !opts.Offline {
		for _, left := range f.imports.warnings {
			opts.Warn(fmt.Sprintf("left out %v", left))
		}
	}
	if !opts.Offline && !opts.Keyless { // no model will run otherwise
		f.warnOfLackingRule(opts.Warn)
	}
}

// outsideImports returns the folders of subagents that the project's file names outside the
// project. A server counts by its own settings, and a settings file can only restrict.
func (f *File) outsideImports() (settings []Setting) {
	for i, typed := range f.doc.SubagentFiles {
		if folder := realPath(f.hostPath(typed)); !agentfiles.Within(realPath(filepath.Dir(f.path)), folder) && !isMissing(folder) {
			settings = append(settings, Setting{item("subagent_files", i), fmt.Sprintf("%q", folder)})
		}
	}
	return settings
}
