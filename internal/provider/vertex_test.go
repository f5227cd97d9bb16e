package provider_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/vertex"
)

// A tokenServer stands in for Google's. It gives the key to each request whose status is 200.
type tokenServer struct {
	*httptest.Server
	requests atomic.Int32
}

func startTokens(t *testing.T, lifetime int, status func(*http.Request) int) *tokenServer {
	s := new(tokenServer)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		if code := status(r); code != http.StatusOK {
			w.WriteHeader(code)
			fmt.Fprint(w, `{"error":"invalid_grant"}`)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%d}`, key, lifetime)
	}))
	t.Cleanup(s.Close)
	return s
}

// vertexModel returns a model that finds its own credentials, and the headers of its latest request.
func vertexModel(t *testing.T, api providertest.API, retries int) (llm.Model, *atomic.Pointer[http.Header]) {
	header := new(atomic.Pointer[http.Header])
	server := providertest.Start(t, providertest.Config{API: api, Key: key, Model: providertest.Func(twoCalls), Intercept: func(_ int, _ http.ResponseWriter, r *http.Request) bool {
		header.Store(&r.Header)
		return false
	}})
	return must(vertex.New(vertex.Config{Model: cloudModels[api], Location: providertest.Location, BaseURL: server.URL, MaxRetries: retries})), header
}

// signInToGoogle writes the file that "gcloud auth application-default login" does.
func signInToGoogle(t *testing.T, home, tokenURL, refreshToken string) {
	if runtime.GOOS != "windows" {
		home = filepath.Join(home, ".config")
	}
	writeFile(t, filepath.Join(home, "gcloud", "application_default_credentials.json"), fmt.Sprintf(
		`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":%q,"token_uri":%q,"quota_project_id":%q}`,
		refreshToken, tokenURL, providertest.Project))
}

func TestVertexRecoversWhenItsUserSignsIn(t *testing.T) {
	home := providertest.IsolateClouds(t)
	const tooShortToKeep = 1
	tokens := startTokens(t, tooShortToKeep, func(r *http.Request) int {
		return map[bool]int{true: http.StatusOK, false: http.StatusBadRequest}[r.FormValue("refresh_token") == "fresh"]
	})
	t.Setenv("GOOGLE_CLOUD_PROJECT", providertest.Project)
	model, header := vertexModel(t, providertest.VertexGemini, 0)
	_, _, err := try(t, model)
	wantError(t, err, "gcloud auth application-default login")

	signInToGoogle(t, home, tokens.URL, "revoked")
	_, _, err = try(t, model)
	if wantError(t, err, "gcloud auth application-default login", "invalid_grant"); strings.Contains(err.Error(), "attempts") {
		t.Errorf("refused credentials were tried again: %v", err)
	}

	signInToGoogle(t, home, tokens.URL, "fresh")
	tokens.requests.Store(0)
	ask(t, model)
	ask(t, model)
	if quota := header.Load().Get("X-Goog-User-Project"); quota != providertest.Project || tokens.requests.Load() != 2 {
		t.Errorf("billed %q after %d requests for tokens", quota, tokens.requests.Load())
	}

	// The project that was chosen at sign-in is the default.
	t.Setenv("GOOGLE_CLOUD_PROJECT", "")
	model, _ = vertexModel(t, providertest.VertexGemini, 0)
	ask(t, model)
}

func TestVertexServiceAccount(t *testing.T) {
	home := providertest.IsolateClouds(t)
	private := must(rsa.GenerateKey(rand.Reader, 2048))
	var outage atomic.Bool
	tokens := startTokens(t, 3600, func(r *http.Request) int {
		if outage.Swap(false) {
			return http.StatusServiceUnavailable
		}
		jwt := strings.Split(r.FormValue("assertion"), ".")
		claims, signature := must(base64.RawURLEncoding.DecodeString(jwt[1])), must(base64.RawURLEncoding.DecodeString(jwt[2]))
		hash := sha256.Sum256([]byte(jwt[0] + "." + jwt[1]))
		if rsa.VerifyPKCS1v15(&private.PublicKey, crypto.SHA256, hash[:], signature) != nil ||
			gjson.GetBytes(claims, "scope").Str != "https://www.googleapis.com/auth/cloud-platform" {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	file := filepath.Join(home, "account.json")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
	model, header := vertexModel(t, providertest.VertexClaude, 0)
	_, _, err := try(t, model)
	wantError(t, err, "no Google Cloud credentials", "account.json")

	writeFile(t, file, fmt.Sprintf(`{"type":"service_account","client_email":"a@example.com","private_key":%q,"token_uri":%q,"project_id":%q}`,
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)}), tokens.URL, providertest.Project))
	outage.Store(true)
	for range 50 {
		ask(t, model)
	}
	if got := tokens.requests.Load(); got != 2 || header.Load().Get("X-Goog-User-Project") != "" {
		t.Errorf("%d requests for a token, want one that failed and one more; sent %v", got, *header.Load())
	}

	tokens.Close()
	model, _ = vertexModel(t, providertest.VertexClaude, -1)
	_, _, err = try(t, model)
	wantError(t, err, "getting an access token", "try again later")
}

func TestVertexOnGoogleCloud(t *testing.T) {
	providertest.IsolateClouds(t)
	tokens := startTokens(t, 3600, func(r *http.Request) int {
		if r.URL.Path != "/computeMetadata/v1/instance/service-accounts/default/token" || r.Header.Get("Metadata-Flavor") != "Google" {
			return http.StatusNotFound
		}
		return http.StatusOK
	})
	t.Setenv("GCE_METADATA_HOST", tokens.Listener.Addr().String())
	model, _ := vertexModel(t, providertest.VertexGemini, 0)
	_, _, err := try(t, model)
	wantError(t, err, "set GOOGLE_CLOUD_PROJECT")

	t.Setenv("GOOGLE_CLOUD_PROJECT", providertest.Project)
	model, _ = vertexModel(t, providertest.VertexGemini, 0)
	ask(t, model)
}

func TestVertexAddress(t *testing.T) {
	const (
		google    = "/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse"
		anthropic = "/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict"
	)
	providertest.IsolateClouds(t)
	setenv(t, "CLOUDSDK_AUTH_ACCESS_TOKEN", key, "GOOGLE_CLOUD_PROJECT", "p")
	// Each case adds to the variables of the last.
	for _, c := range []struct{ variable, value, want string }{
		{"CLOUD_ML_REGION", "", "https://aiplatform.googleapis.com/v1/projects/p/locations/global" + google},
		{"GOOGLE_CLOUD_REGION", "eu", "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu" + anthropic},
		{"GOOGLE_CLOUD_LOCATION", "asia-east1", "https://asia-east1-aiplatform.googleapis.com/v1/projects/p/locations/asia-east1" + google},
		{"CLOUD_ML_REGION", "us", "https://aiplatform.us.rep.googleapis.com/v1/projects/p/locations/us" + anthropic},
		{"ANTHROPIC_VERTEX_PROJECT_ID", "example.com:q", "https://aiplatform.us.rep.googleapis.com/v1/projects/example.com:q/locations/us" + anthropic},
		{"GOOGLE_VERTEX_BASE_URL", "https://provider.invalid/g/", "https://provider.invalid/g/v1/projects/p/locations/asia-east1" + google},
		{"ANTHROPIC_VERTEX_BASE_URL", "https://provider.invalid/v1", "https://provider.invalid/v1/projects/example.com:q/locations/us" + anthropic},
	} {
		t.Setenv(c.variable, c.value)
		api := providertest.VertexGemini
		if strings.HasSuffix(c.want, anthropic) {
			api = providertest.VertexClaude
		}
		req, _ := sent(t, func(client *http.Client) (llm.Model, error) {
			return vertex.New(vertex.Config{Model: cloudModels[api], HTTPClient: client})
		})
		if req.URL.String() != c.want || req.Header.Get("Authorization") != "Bearer "+key {
			t.Errorf("with %s, sent %v to %s, want %s", c.variable, req.Header, req.URL, c.want)
		}
	}
	for _, project := range []string{"..", "a/b", "My Project"} {
		client := &http.Client{Transport: transport(func(*http.Request) (*http.Response, error) { return nil, os.ErrInvalid })}
		_, _, err := try(t, must(vertex.New(vertex.Config{Model: "m", Project: project, HTTPClient: client})))
		wantError(t, err, "not the ID of a project")
	}
}

func TestVertexNamesTheFix(t *testing.T) {
	for status, want := range map[int]string{403: "roles/aiplatform.user", 404: "the location us-east1 has the model"} {
		_, _, err := try(t, answering(t, providertest.VertexClaude, status, `[{"error":{"message":"No."}}]`))
		wantError(t, err, "No.", want)
	}
}
