package secret

import (
	"strings"
	"testing"
)

// fake returns n characters that look generated.
func fake(n int) string { return strings.Repeat("q7Xw2Lm9"+"Zr4Tb8Kc", n)[:n] }

func TestCredentials(t *testing.T) {
	key := "-----BEGIN RSA PRIVATE" + " KEY-----\n" + fake(64) + "\n" + fake(20)
	for _, c := range []struct{ kind, before, value, after string }{
		{"Anthropic API key", "use ", "sk-" + "ant-api03-" + fake(80), " for it"},
		{"API key", `"a\n`, "sk-" + "proj-" + fake(48), `"`},
		{"AWS access key", "(", "AK" + "IA" + strings.ToUpper(fake(16)), ")"},
		{"GitHub token", "`", "gh" + "p_" + fake(36), "`"},
		{"GitHub token", "", "github" + "_pat_" + fake(22) + "_" + fake(59), ""},
		{"Slack token", "", "xo" + "xb-1234-5678-" + fake(24), "."},
		{"Google API key", "?k=", "AI" + "za" + fake(35), "&x=1"},
		{"Stripe key", "", "sk" + "_live_" + fake(24), ""},
		{"private key", "", key + "\n-----END RSA PRIVATE" + " KEY-----", "\nmore"},
		{"private key", "cut: ", key, ""},
		{"JSON Web Token", "", "ey" + "J" + fake(30) + ".ey" + "J" + fake(40) + "." + fake(43), "."},
		{"password in a URL", "postgres://app:", "p@" + "ss1", "@db:5432/app"},
		{"password in a URL", "redis://:", "sesame", "@cache"},
		{"password", "DB_PASSWORD=", "sesame", " make"},
		{"password", "mysql --password=", "hunter" + "2", ""},
		{"password", "password: ", "hunter" + "2", "\n"},
		{"password", "- **Password:** ", "Tr0ub" + "4dor&3", ""},
		{"password", `{"password": "`, "correct horse battery", `", "user": "ann"}`},
		{"password", `{\"password\":\"`, "hunter" + "2", `\"}`},
		{"password", `dbPassword := "`, "hunter" + "2", `"`},
		{"password", "the staging password is ", "hunter" + "22", " for now"},
		{"key or token", "API key: ", fake(32), ""},
		{"key or token", "aws_secret_access_key = ", fake(20) + "/" + fake(19), ""},
		{"key or token", "https://h/?access_token=", fake(20), "&page=2"},
		{"key or token", "export API_TOKEN=", "3f2a9c1e-77b0-" + "4d21-9a5e-0c8d1b6e4f33", ""},
		{"key or token", `env["CLIENT_SECRET"] = '`, fake(12), "'"},
		{"Authorization header", `curl -H "Authorization: Bearer `, fake(24), `" host`},
		{"Authorization header", "authorization: Basic ", "YW5uOnNl" + "c2FtZQ==", ""},
	} {
		text := "first line\n" + c.before + c.value + c.after
		if kind, line, _ := Find(text); kind != c.kind || line != 2 {
			t.Errorf("Find(%q) = %q on line %d, want %q", text, kind, line, c.kind)
		}
		want := "first line\n" + c.before + mask + c.after
		if got := Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
		if kind, _, found := Find(want); found {
			t.Errorf("%q still holds a %s", want, kind)
		}
	}
}

const ordinary = `Never store a password or an API key here. Password: required. The password is stored in the vault.
Set ANTHROPIC_API_KEY=$KEY or OPENAI_API_KEY=sk-... or API_KEY=your-api-key-here or TOKEN=<token> or PASSWORD=${DB_PASSWORD}.
password = os.environ["DB_PASSWORD"]; password := cfg.Password; if password == "letmein1" {}
connect(password=password, token=self.token, api_key=get_key(), secret=SECRET_V2); send(&Message{Password: password})
Password: hashedPassword, password: string; max_tokens: 4096, token: lexer.Token, nextToken = tokens[i+1]
Authorization: Bearer $TOKEN; Authorization: Bearer <token>; Authorization: required for administrators
postgres://user:password@localhost/db https://example.com:8443/a@b ssh://git@host:22/x http://[::1]:80
the task-management-and-planning-system-2024 uses sk-learn-compatible-estimators-v2 and ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
A file that starts with -----BEGIN PRIVATE KEY----- is a key. private_key: /etc/ssl/server2.key secret: my-app-secret-v2
commit 9fceb02d0ae598e95dc970b74767f19372d61af8, cache_key: 3f2a9c1e77b04d219a5e0c8d1b6e4f33, PWD=/home/dev1
`

func TestOrdinaryText(t *testing.T) {
	for line := range strings.Lines(ordinary) {
		if got := Redact(line); got != line {
			t.Errorf("a false alarm:\n%s%s", line, got)
		}
	}
}

func TestLooksSecret(t *testing.T) {
	for want, names := range map[bool][]string{
		true:  {"/w/.env", "/w/src/.env.local", "/w/prod.env", "/w/TLS.PEM", "/w/.ssh/id_ed25519", "/w/.aws/credentials", "/w/.kube/config"},
		false: {"/w/.env.example", "/w/id_rsa.pub", "/w/secrets.go", "/w/config", "/w/environment.yml", "/w/keyboard.go"},
	} {
		for _, name := range names {
			if LooksSecret(name) != want {
				t.Errorf("LooksSecret(%q) = %v", name, !want)
			}
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(ordinary)
	f.Add("password=" + fake(9) + " a://b:c1@d token:")
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, found := Find(text); found != (Redact(text) != text) {
			t.Errorf("Find says %v, and Redact gives %q", found, Redact(text))
		}
	})
}

func BenchmarkFind(b *testing.B) {
	for name, unit := range map[string]string{
		"prose":    "The agent reads the file, runs the tests and then says what it changed and why. ",
		"code":     "if err := run(ctx, Options{Name: name}); err != nil {\n\treturn err\n}\n",
		"triggers": "password=://sk-eyJ-----BEGIN ",
	} {
		text := strings.Repeat(unit, 100)[:1024]
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Find(text)
			}
		})
	}
}
