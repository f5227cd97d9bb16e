package secret

import (
	"slices"
	"testing"
)

func TestValues(t *testing.T) {
	const v, line = "Zq81mVx0Lr72Tn4b", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
	for text, want := range map[string][]string{
		"A=" + v:                                        {v},
		"export A=" + v + " # the key\r\n":              {v},
		"# A = '" + v + "'\r":                           {v},
		"A=" + v + "#note":                              {v + "#note", v},
		"A=`" + v + "`":                                 {v},
		v + "\n":                                        {v},
		v + "Aa==\n":                                    {v + "Aa=="},
		`{"n":1,"a":"` + v + `","b":["x"]}`:             {v},
		"keys:\n  - " + v + "\n":                        {v},
		"DB_PASSWORD=hunter22":                          {"hunter22"},
		`PASSWORD="correct horse 9!"`:                   {"correct horse 9!"},
		`password: "a\"b1cdefgh"`:                       {`a\"b1cdefgh`, `a"b1cdefgh`},
		"SESSION_SECRET=keep-this-one-safe-2024":        {"keep-this-one-safe-2024"},
		"URL=postgres://app:p%40ss-w0rd@db:5432/app":    {"p%40ss-w0rd", "p@ss-w0rd"},
		"https://ana:" + v + "@git.example.com":         {v},
		"HOOK=https://example.com/hooks/" + v:           {v},
		"//registry.example.com/:_authToken=" + v:       {v},
		"machine a.example login ana password tulip-42": {"tulip-42"},
		"db:5432:app:ana:tulip-42":                      {"tulip-42"},
		"-----BEGIN PRIVATE KEY-----\n" + line + "\nabcdefg=\n-----END PRIVATE KEY-----\n": {line, "abcdefg="},
		`{"k": "-----BEGIN PRIVATE KEY-----\n` + line + `\n-----END PRIVATE KEY-----\n"}`:  {line},
		"-----BEGIN CERTIFICATE-----\n" + line + "\n-----END CERTIFICATE-----\n":           nil,

		`SMTP_PASSWORD="abcd efgh ijkl mnop"`:   {"abcd efgh ijkl mnop"},
		"MAIL_PASS=qwer tyui opas dfgh # gmail": {"qwer tyui opas dfgh"},
		"API_TOKEN=Zr9kk!mmQ@x":                 {"Zr9kk!mmQ@x"},
		"A_SECRET='Zy9kk$2mmQa'":                {"Zy9kk$2mmQa"},
		"C_SECRET=Zw9#kk2mmQ!":                  {"Zw9#kk2mmQ!"},
		"PASSWORD=\"your password here\"\nTOKEN=disabled\nsecret: my-secret-name\nTITLE=a few words": nil,

		// A generated secret may begin with a symbol.
		"SECRET_KEY='%k3(x9!b7@q+2m#w5z'":       {"%k3(x9!b7@q+2m#w5z"},
		"SECRET_KEY=$k3-x9!b7@q+2m_w5z":         {"$k3-x9!b7@q+2m_w5z"},
		"URL=postgres://app:%40ss-w0rd9@db/app": {"%40ss-w0rd9", "@ss-w0rd9"},
		"A=$OTHER_TOKEN_NUMBER_2\nA_KEY=<paste-key-number-2-here>\nA_KEY=%OTHER_TOKEN_NUMBER_2%\nURL=redis://app:${REDIS_PASSWORD}@db": nil,

		`KEY=-----BEGIN PRIVATE KEY-----\n` + line + `\n-----END PRIVATE KEY-----\n`: {line},

		// A password that is also a public name would hide ordinary text.
		"MYSQL_USER=wordpress\r\nMYSQL_PASSWORD=wordpress\r\nMYSQL_ROOT_PASSWORD=hunter22": {"hunter22"},
		"URL=mysql://root:bookshop@db/bookshop?tls=true":                                   nil,
		"SMTP_USER=3f2b8c1e-7a4d-4e9b-b6c0-5d1a9e8f2c47":                                   {"3f2b8c1e-7a4d-4e9b-b6c0-5d1a9e8f2c47"},

		"HOST=localhost\nSTAGE=production\nPORT=5432\nPASSWORD=postgres\nPASSWORD=changeme\nTOKEN=${OTHER_TOKEN_NUMBER_2}": nil,
		"URL=postgres://app_user:app_user@localhost:5432/app\nAPI=http://localhost:3000/api/v1":                            nil,
		"MODEL=claude-sonnet-4-5-20250929\nHOST=s3.eu-west-1.amazonaws.com\nKEY_FILE=/etc/ssl/private/site1.key":           nil,
		"SINCE=2024-01-15T10:30:00Z\nTITLE=\"Release notes for 2024\"\nIMAGE=postgres:16-alpine":                           nil,
	} {
		var got []string
		for _, value := range Values(text) {
			got = append(got, value.Text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("Values(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestInHeader(t *testing.T) {
	for name, want := range map[string]int{"X-Api-Key": 1, "PRIVATE-TOKEN": 1, "Cookie": 1, "X-Portkey-Provider": 0, "Accept": 0} {
		if got := InHeader(name, "onlyletters"); len(got) != want {
			t.Errorf("InHeader(%q) = %q, want %d values", name, got, want)
		}
	}
}
