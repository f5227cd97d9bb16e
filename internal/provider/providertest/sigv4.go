package providertest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// AWS's temporary credentials, as the Bedrock server knows them. Their secret is the server's key.
const (
	AccessKeyID  = "example-key-id"
	SessionToken = "example-session-token"
)

// checkSignature verifies AWS Signature Version 4 without AWS's library, which the adapter
// uses. It returns the service's complaint, or "".
func checkSignature(r *http.Request, body []byte, secret string) string {
	header := regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)
	match := header.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil {
		return "Missing Authentication Token"
	}
	keyID, scope, names, signature := match[1], match[2], strings.Split(match[3], ";"), match[4]
	date := r.Header.Get("X-Amz-Date")
	at, err := time.Parse("20060102T150405Z", date)
	switch {
	case keyID != AccessKeyID || r.Header.Get("X-Amz-Security-Token") != SessionToken:
		return "The security token included in the request is invalid."
	case err != nil || time.Since(at).Abs() > 15*time.Minute:
		return "Signature expired: " + date
	case scope != date[:8]+"/"+Region+"/bedrock/aws4_request":
		return "Credential should be scoped to the region " + Region + " and the service bedrock, not " + scope
	case !slices.Contains(names, "host") || !slices.Contains(names, "x-amz-date"):
		return "Host and X-Amz-Date must be signed."
	}

	// The path is escaped a second time, as for every service but S3.
	path := regexp.MustCompile(`[^\w.~/-]`).ReplaceAllStringFunc(r.URL.EscapedPath(), func(c string) string { return fmt.Sprintf("%%%X", c) })
	lines := []string{r.Method, path, r.URL.RawQuery}
	for _, name := range names {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	canonical := strings.Join(append(lines, "", match[3], fmt.Sprintf("%x", sha256.Sum256(body))), "\n")
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256([]byte(canonical)))
	sum := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(text))
		sum = mac.Sum(nil)
	}
	if hex.EncodeToString(sum) != signature {
		return "The request signature we calculated does not match the signature you provided. The Canonical String for this request should have been '" + canonical + "'"
	}
	return ""
}
