package sqlstore

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

// UpToDate assumes that the number of files is the newest version.
func TestMigrationsAreNumberedWithoutGaps(t *testing.T) {
	for _, dialect := range []string{SQLite, Postgres} {
		files, err := fs.ReadDir(migrations, "migrations/"+dialect)
		if err != nil {
			t.Fatal(err)
		}
		for i, file := range files {
			if want := fmt.Sprintf("%05d_", i+1); !strings.HasPrefix(file.Name(), want) {
				t.Errorf("%s/%s should begin with %s", dialect, file.Name(), want)
			}
		}
	}
}
