package provider_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/bedrock"
)

var halfInFrames = providertest.Frame("contentBlockDelta", `{"contentBlockIndex":0,"delta":{"text":"Half"}}`)

func stopFrame(reason string) string {
	return providertest.Frame("messageStop", `{"stopReason":"`+reason+`"}`)
}

func TestBedrockStopReasons(t *testing.T) {
	for reason, want := range map[string]llm.Stop{
		"end_turn": "", "stop_sequence": "", "max_tokens": llm.StopLength,
		"guardrail_intervened": llm.StopRefusal, "content_filtered": llm.StopRefusal, "refusal": llm.StopRefusal,
	} {
		if _, reply, err := attemptsOn(t, providertest.Bedrock, 200, halfInFrames+stopFrame(reason)); err != nil || reply.Stop != want {
			t.Errorf("%s: got %+v, %v", reason, reply, err)
		}
	}
}

func TestBedrockFailuresInAStream(t *testing.T) {
	exception := func(kind, message string) string {
		return providertest.Frame(kind+"Exception", `{"message":"`+message+`"}`)
	}
	prelude := func(size, headers uint32) string {
		data := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, size), headers)
		return string(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
	}
	for _, c := range []struct {
		tail, want string
		attempts   int
	}{
		{stopFrame("malformed_tool_use"), "malformed_tool_use", 2},
		{stopFrame("malformed_model_output"), "malformed_model_output", 2},
		{stopFrame("newly_invented"), "newly_invented", 1},
		{stopFrame(""), "not known to mean success", 1},
		{stopFrame("model_context_window_exceeded"), llm.ErrContextOverflow.Error(), 1},
		{providertest.Frame("metadata", `{"usage":{"inputTokens":1}}`), "ended before", 2},
		{exception("throttling", "Too many tokens, please wait."), "Too many tokens", 2},
		{exception("internalServer", "Oops."), "internalServerException: Oops.", 2},
		{exception("modelStreamError", "Oops."), "Oops.", 2},
		{exception("validation", "Malformed input."), "Malformed input", 1},
		{exception("validation", "Input is too long for requested model."), llm.ErrContextOverflow.Error(), 1},
		{strings.Replace(stopFrame("end_turn"), "end", "END", 1), "checksum", 2},
		{"and then some plain text", "not an AWS event stream", 2},
		{prelude(1<<20, 1<<19), "not an AWS event stream", 2},
		{prelude(1<<31, 0), "the reply is too large", 1},
	} {
		attempts, _, err := attemptsOn(t, providertest.Bedrock, 200, halfInFrames+c.tail)
		if wantError(t, err, c.want); attempts != c.attempts || errors.Is(err, llm.ErrContextOverflow) != (c.want == llm.ErrContextOverflow.Error()) {
			t.Errorf("%q: %d attempts, %v", c.tail, attempts, err)
		}
	}
}

func TestBedrockNamesTheFix(t *testing.T) {
	for message, want := range map[string]string{
		"Invocation of model ID m with on-demand throughput isn’t supported.":   "name an inference profile",
		"The provided model identifier is invalid.":                             "check the model's ID",
		"Input Tokens Exceeded: Number of input tokens exceeds maximum length.": llm.ErrContextOverflow.Error(),
		"too many total text bytes: 9000001 > 9000000":                          llm.ErrContextOverflow.Error(),
	} {
		_, _, err := try(t, answering(t, providertest.Bedrock, 400, `{"message":"`+message+`"}`))
		wantError(t, err, message, want)
	}
}

func TestBedrockReplyThatIsNotStreamed(t *testing.T) {
	reply := ask(t, answering(t, providertest.Bedrock, 200, `{"output":{"message":{"content":[
		{"reasoningContent":{"reasoningText":{"text":"Hm.","signature":"s"}}},{"text":"hi"},{"toolUse":{"toolUseId":"a","name":"ls","input":{"p":1}}}]}},
		"stopReason":"tool_use","usage":{"inputTokens":2,"cacheReadInputTokens":3,"cacheWriteInputTokens":4,"outputTokens":5}}`))
	if summary(reply) != `hi ls{"p":1}` || reply.Parts[0].Text != "Hm." || reply.Native == nil || reply.Usage != (llm.Usage{Input: 9, Output: 5, CacheRead: 3, CacheWrite: 4}) {
		t.Errorf("got %s, %+v", summary(reply), reply)
	}
}

func TestBedrockCachePoints(t *testing.T) {
	t.Parallel()
	model, server := start(t, providertest.Config{API: providertest.Bedrock, Model: providertest.Func(twoCalls)})
	history := []*llm.Message{textMessage(llm.User, "hi")}
	var previous string
	for range 4 {
		history = append(history, withResults(ask(t, model, history...))...)
		body := strings.ReplaceAll(string(server.Stats().LastBody), `,{"cachePoint":{"type":"default"}}`, "")
		if !strings.HasPrefix(body, previous) {
			t.Fatalf("the prefix changed:\n%s\n%s", previous, body)
		}
		previous = strings.TrimSuffix(body, "]}")
	}
	body := server.Stats().LastBody
	if slices.ContainsFunc([]string{"toolConfig.tools.2", "system.1", "messages.4.content.2", "messages.6.content.2"}, func(path string) bool {
		return !gjson.GetBytes(body, path+".cachePoint").Exists()
	}) {
		t.Errorf("a cache point is missing from %s", body)
	}
}

// signingModel returns a model that finds its own credentials, for a server that verifies signatures.
func signingModel(t *testing.T, id string) llm.Model {
	server := providertest.Start(t, providertest.Config{API: providertest.Bedrock, Key: key, Model: providertest.Func(twoCalls), Intercept: func(n int, w http.ResponseWriter, _ *http.Request) bool {
		if n == 1 { // so that a second attempt is signed too
			w.Header().Set("Retry-After", "0")
			http.Error(w, `{"message":"Too many requests."}`, http.StatusTooManyRequests)
		}
		return n == 1
	}})
	return must(bedrock.New(bedrock.Config{Model: id, BaseURL: server.URL, Headers: map[string]string{"X-Team": "a  b"}}))
}

func TestBedrockRecoversWhenItsUserSignsIn(t *testing.T) {
	providertest.IsolateClouds(t)
	t.Setenv("AWS_PROFILE", "work")
	model := signingModel(t, cloudModels[providertest.Bedrock])
	failsWith := func(phrases ...string) {
		t.Helper()
		_, _, err := try(t, model)
		if wantError(t, err, phrases...); strings.Contains(fmt.Sprint(err), providertest.SessionToken) || errors.Is(err, llm.ErrUnavailable) {
			t.Errorf("the error shows the session token, or passes for an outage: %v", err)
		}
	}
	signIn := func(secret string) {
		writeFile(t, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), fmt.Sprintf("[work]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n",
			providertest.AccessKeyID, secret, providertest.SessionToken))
	}
	failsWith("check AWS_PROFILE", "work")
	writeFile(t, os.Getenv("AWS_CONFIG_FILE"), "[profile work]\noutput = json\n")
	failsWith("set AWS_REGION")
	writeFile(t, os.Getenv("AWS_CONFIG_FILE"), "[profile work]\nregion = "+providertest.Region+"\n")
	failsWith("no AWS credentials", "AWS_BEARER_TOKEN_BEDROCK")
	signIn("wrong")
	failsWith("does not match", "x-amz-security-token:[key]", "check the AWS credentials")
	signIn(key)
	ask(t, model)
}

func TestBedrockSignsForTheRegionOfAnARN(t *testing.T) {
	providertest.IsolateClouds(t)
	setenv(t, "AWS_REGION", "eu-west-1", "AWS_ACCESS_KEY_ID", providertest.AccessKeyID, "AWS_SECRET_ACCESS_KEY", key, "AWS_SESSION_TOKEN", providertest.SessionToken)
	ask(t, signingModel(t, "arn:aws:bedrock:us-east-1:111122223333:inference-profile/"+cloudModels[providertest.Bedrock]))
	_, _, err := try(t, signingModel(t, cloudModels[providertest.Bedrock]))
	wantError(t, err, "scoped to the region")
}

func TestBedrockInAContainer(t *testing.T) {
	home := providertest.IsolateClouds(t)
	var requests atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Header.Get("Authorization") == "pod" {
			fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":%q}`,
				providertest.AccessKeyID, key, providertest.SessionToken, time.Now().Add(6*time.Hour).UTC().Format(time.RFC3339))
		}
	}))
	defer agent.Close()
	writeFile(t, filepath.Join(home, "token"), "pod")
	setenv(t, "AWS_DEFAULT_REGION", providertest.Region, "AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", filepath.Join(home, "token"))
	model := signingModel(t, cloudModels[providertest.Bedrock])
	if requests.Load() != 0 {
		t.Error("credentials were fetched before the first request")
	}
	for range 50 {
		ask(t, model)
	}
	if requests.Load() != 1 {
		t.Errorf("credentials were fetched %d times", requests.Load())
	}
}

func TestBedrockAddress(t *testing.T) {
	providertest.IsolateClouds(t)
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", key)
	writeFile(t, os.Getenv("AWS_CONFIG_FILE"), "[profile private]\nservices = vpc\nendpoint_url = https://any.invalid\n[services vpc]\nbedrock_runtime =\n  endpoint_url = https://vpc.invalid\n")
	// Each case adds to the variables of the last.
	for _, c := range []struct{ variable, value, want string }{
		{"AWS_REGION", "eusc-de-east-1", "https://bedrock-runtime.eusc-de-east-1.amazonaws.eu"},
		{"AWS_REGION", "us-west-2", "https://bedrock-runtime.us-west-2.amazonaws.com"},
		{"AWS_USE_FIPS_ENDPOINT", "true", "https://bedrock-runtime-fips.us-west-2.amazonaws.com"},
		{"AWS_PROFILE", "private", "https://vpc.invalid"},
		{"AWS_ENDPOINT_URL", "https://all.invalid", "https://all.invalid"},
		{"AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "https://one.invalid/aws/", "https://one.invalid/aws"},
		{"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true", "https://bedrock-runtime-fips.us-west-2.amazonaws.com"},
	} {
		t.Setenv(c.variable, c.value)
		req, _ := sent(t, func(client *http.Client) (llm.Model, error) {
			return bedrock.New(bedrock.Config{Model: "a/b-v1:0", HTTPClient: client})
		})
		if want := c.want + "/model/a%2Fb-v1%3A0/converse-stream"; req.URL.String() != want || req.Header.Get("Authorization") != "Bearer "+key {
			t.Errorf("with %s, sent %v to %s, want %s", c.variable, req.Header, req.URL, want)
		}
	}
	t.Setenv("AWS_REGION", "other.invalid/")
	client := &http.Client{Transport: transport(func(*http.Request) (*http.Response, error) { return nil, os.ErrInvalid })}
	_, _, err := try(t, must(bedrock.New(bedrock.Config{Model: "m", HTTPClient: client})))
	wantError(t, err, "not an AWS region")
}
