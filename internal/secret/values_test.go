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
