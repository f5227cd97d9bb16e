package config

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/postgres"
	"github.com/paddock/paddock/store/sqlite"
)

// DataDir returns the default data folder for the project that contains
// configFile. The folder is inside the user's state folder, and may not exist yet.
func DataDir(configFile string) (string, error) {
	root, err := dataRoot()
	if err != nil {
		return "", &Error{Err: fmt.Errorf("there is no default data folder (%w): name one with --data or PADDOCK_DATA", err)}
	}
	project, err := filepath.Abs(filepath.Dir(configFile))
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(project); err == nil {
		project = resolved
	}
	sum := sha256.Sum256([]byte(project))
	return filepath.Join(root, fmt.Sprintf("%.40s-%x", strings.Trim(filepath.Base(project), `/\`), sum[:6])), nil
}

func dataRoot() (string, error) { return dataRootOn(runtime.GOOS) }

func dataRootOn(system string) (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "paddock"), nil
	}
	if system == "windows" {
		state, err := os.UserCacheDir() // LocalAppData, which does not roam
		return filepath.Join(state, "paddock"), err
	}
	home, err := os.UserHomeDir()
	// On macOS commands run below the data folder, where a space would break the first
	// line of a script. So this folder is used only by those who already have it.
	existing := filepath.Join(home, "Library", "Application Support", "paddock")
	if _, statErr := os.Stat(existing); system == "darwin" && statErr == nil {
		return existing, err
	}
	return filepath.Join(home, ".local", "state", "paddock"), err
}

// OpenStore opens the PostgreSQL database at a URL or, if that is empty, the
// SQLite database in a data folder. The caller closes it.
func OpenStore(ctx context.Context, url, dataDir string) (*store.Store, error) {
	switch scheme, _, _ := strings.Cut(url, "://"); {
	case url == "":
		return sqlite.Open(ctx, filepath.Join(dataDir, "paddock.db"))
	case scheme == "postgres" || scheme == "postgresql":
		return postgres.Open(ctx, url)
	}
	return nil, &Error{Err: errors.New("the database's URL must begin with postgres://; for SQLite leave it out, and name the folder with --data")}
}
