//go:build unix

package shell

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor/plan"
)

// setUpMaven writes settings for Maven, since the user's own hold passwords and
// Java ignores the proxy variables. Maven writes to its local repository even
// offline, so that one is private, and the host's is a repository to fetch from.
// Java ignores $HOME and $TMPDIR too, so Maven's start-up script passes them on.
func (s *confined) setUpMaven() {
	repository := s.showBelow(mavenRepository(), "")
	if repository == "" && !onPath("java") && os.Getenv("JAVA_HOME") == "" {
		return
	}
	var b strings.Builder
	fmt.Fprintf(&b, "<settings>\n<localRepository>%s/maven</localRepository>\n<offline>%t</offline>\n", plan.Cache, len(s.hosts) == 0)
	if len(s.hosts) > 0 {
		b.WriteString("<proxies>\n")
		for _, protocol := range []string{"http", "https"} {
			fmt.Fprintf(&b, "<proxy><id>%s</id><protocol>%[1]s</protocol><host>%s</host>%s<nonProxyHosts>%s</nonProxyHosts></proxy>\n",
				protocol, proxyAddress.Addr(), mavenPort(proxyAddress.Port()), strings.ReplaceAll(s.hosts.NoProxy(), ",", "|"))
		}
		b.WriteString("</proxies>\n")
	}
	if repository != "" {
		// What was installed on the host has no checksums, and may be installed again.
		const policy = "<checksumPolicy>ignore</checksumPolicy><updatePolicy>always</updatePolicy>"
		fmt.Fprintf(&b, "<profiles><profile><id>host</id>\n<repositories><repository>%s</repository></repositories>\n"+
			"<pluginRepositories><pluginRepository>%[1]s</pluginRepository></pluginRepositories>\n"+
			"</profile></profiles>\n<activeProfiles><activeProfile>host</activeProfile></activeProfiles>\n",
			"<id>host</id><url>"+html.EscapeString(fileURL(repository))+"</url><releases>"+policy+"</releases><snapshots>"+policy+"</snapshots>")
	}
	b.WriteString("</settings>\n")
	s.host.AddHomeFile(".m2/settings.xml", b.String())
	script := `MAVEN_OPTS="-Duser.home=$HOME -Djava.io.tmpdir=$TMPDIR -Daether.offline.protocols=file $MAVEN_OPTS"` + "\n"
	// In place Maven finds its installation's files, and stops if it cannot read them.
	for _, global := range []struct{ flag, name string }{{"-gs", "settings"}, {"-gt", "toolchains"}} {
		file := global.name + ".xml"
		if s.inPlace && !slices.ContainsFunc(s.cfg.Expose, func(p string) bool { return filepath.Base(p) == file }) {
			s.host.AddHomeFile(".m2/global-"+file, "<"+global.name+"/>\n")
			script += `set -- "$@" ` + global.flag + ` "$HOME/.m2/global-` + file + "\"\n"
		}
	}
	s.host.AddHomeFile(".mavenrc", script)
}

func mavenPort(port uint16) string { return fmt.Sprintf("<port>%d</port>", port) }

// mavenRepository returns the local repository that Maven uses on the host.
func mavenRepository() string {
	var settings struct {
		LocalRepository string `xml:"localRepository"`
	}
	data, _ := os.ReadFile(hostPath("", ".m2/settings.xml"))
	_ = xml.Unmarshal(data, &settings) // without the setting, the default applies
	repository := cmp.Or(strings.TrimSpace(settings.LocalRepository), "${user.home}/.m2/repository")
	repository = strings.Replace(repository, "${user.home}", hostPath("", "."), 1)
	if _, err := os.Stat(filepath.Join(repository, "settings.xml")); err == nil {
		return "" // the repository is the folder that holds the passwords
	}
	return repository
}
