//go:build unix

package plan

import (
	"os"
	"path/filepath"
)

// macPaths are what systemPaths needs besides on macOS. They leave out /System
// itself, because /System/Volumes/Data holds every user's files, and Homebrew's
// etc and var, which hold servers' settings and data.
const macPaths = `/System/Library /System/Cryptexes /System/iOSSupport /System/Volumes/Preboot/Cryptexes
	/Library/Apple /Library/Frameworks /Library/Perl /Library/Java/JavaVirtualMachines
	/Library/Developer/CommandLineTools /Applications/Xcode*.app /Library/Preferences/com.apple.dt.Xcode.plist
	/var/db/timezone /var/db/dyld /var/select /etc/hosts
	/opt/homebrew/Cellar /opt/homebrew/opt /opt/homebrew/Frameworks
	/opt/homebrew/etc/ca-certificates /opt/homebrew/etc/openssl@*/cert.pem /opt/homebrew/etc/openssl@*/openssl.cnf`

// macWithheld is where Homebrew keeps servers' data on an Intel Mac.
const macWithheld = "/usr/local/var"

// DeveloperTools returns the folder of Apple's git, make and compilers, and the
// SDK that they use. Both are empty if there are none. The programs of those
// names in /usr/bin only look for these: they need a cache outside the sandbox,
// and open a dialog if nothing is installed.
func DeveloperTools() (bin, sdk string) { return developerTools("/") }

func developerTools(root string) (bin, sdk string) {
	for _, dir := range []string{"var/db/xcode_select_link", "Applications/Xcode.app/Contents/Developer", "Library/Developer/CommandLineTools"} {
		for _, sdks := range []string{"Platforms/MacOSX.platform/Developer/SDKs", "SDKs"} {
			sdk := filepath.Join(root, dir, sdks, "MacOSX.sdk")
			if _, err := os.Stat(sdk); err == nil {
				return Resolve(filepath.Join(root, dir, "usr/bin")), Resolve(sdk)
			}
		}
	}
	return "", ""
}
