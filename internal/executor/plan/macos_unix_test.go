//go:build unix

package plan

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestMacPathsHoldNoUsersFiles(t *testing.T) {
	for _, private := range []string{"/System/Volumes/Data/Users", "/Users", "/Library/Keychains", "/etc/ssh", "/var/folders", "/opt/homebrew/var", "/opt/homebrew/etc/my.cnf"} {
		if within(private, strings.Fields(macPaths)) {
			t.Errorf("%s is shown", private)
		}
	}
}

func TestDeveloperToolsFollowTheSelection(t *testing.T) {
	root := Resolve(t.TempDir())
	want := func(bin, sdk string, err error) {
		t.Helper()
		if gotBin, gotSDK := developerTools(root); err != nil || gotBin != bin || gotSDK != sdk {
			t.Errorf("got %q, %q, %v; want %q, %q", gotBin, gotSDK, err, bin, sdk)
		}
	}
	want("", "", nil)
	tools := root + "/Library/Developer/CommandLineTools"
	want(tools+"/usr/bin", tools+"/SDKs/MacOSX.sdk", os.MkdirAll(tools+"/SDKs/MacOSX.sdk", 0o755))
	beta := root + "/Applications/Xcode-beta.app/Contents/Developer"
	sdk := beta + "/Platforms/MacOSX.platform/Developer/SDKs/MacOSX.sdk"
	want(beta+"/usr/bin", sdk, errors.Join(os.MkdirAll(sdk, 0o755), os.MkdirAll(root+"/var/db", 0o755), os.Symlink(beta, root+"/var/db/xcode_select_link")))
}
