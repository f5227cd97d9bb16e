package secret

import "testing"

func TestHarmless(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{".npmrc", "save-exact=true\nalways-auth=true\n@a:registry=https://r.test/\n", true},
		{"web/.npmrc", "//r.test/:_authToken=${NPM_TOKEN}\n", true},
		{".npmrc", "save-exact=true\n//r.test/:_authToken=abc\n", false},
		{".npmrc", "; _AUTH = \"dTpw\"\n", false},
		{".npmrc", "registry=https://u:p@r.test/\n", false},
		{".npmrc", "save-exact=true\r//r.test/:_authToken=abc\r", false},
		{".npmrc", "", false},
		{".envrc", "use flake\n", true},
		{".envrc", "export A=b\n", false},
		{"ca.pem", certificate, true},
		{"both.pem", certificate + "-----BEGIN EC PRIVATE KEY-----\n", false},
		{".env", "# nothing\n", false},
	} {
		if got := Harmless(c.name, c.text); got != c.want {
			t.Errorf("%s with %q: got %v", c.name, c.text, got)
		}
	}
}
