package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

const secret = "whsec_c2lnbmluZyBrZXkgZm9yIHRlc3RzIG9ubHk="

// paused returns a sender whose outbox holds one pause.
func paused(t *testing.T, url string) *Sender {
	db := memstore.New()
	s, err := New(db, []Config{{URL: url, Secret: secret}, {URL: url, Secret: secret}}, "", func(err error) { t.Log(err) })
	st.OK(t, err)
	st.OK(t, st.Begin(t, db, "t").Commit(t, &storage.Batch{Deliveries: s.Deliveries(Approval{Thread: "t", Interrupt: "i"})}))
	return s
}

// sendDue sends what is due, and returns the errors of the attempts.
func sendDue(ctx context.Context, s *Sender) (attempts []error) {
	for _, e := range s.endpoints {
		s.sendDue(ctx, e, func(err error) { attempts = append(attempts, err) })
	}
	return attempts
}

func TestRetriesDoubleForThreeDays(t *testing.T) {
	verifier, err := standardwebhooks.NewWebhook(secret)
	st.OK(t, err)
	requests := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Error(err)
		}
		requests <- r.Header.Get("Webhook-Id") + string(body)
		if len(requests) == 1 {
			w.Header().Set("Retry-After", "7")
		}
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer receiver.Close()

	s := paused(t, receiver.URL)
	now := time.Now()
	s.now = func() time.Time { return now }
	var delays []time.Duration
	var dropped error
	for last := now; dropped == nil; now = now.Add(time.Second) {
		if s.expire(t.Context(), func(err error) { dropped = err }); len(sendDue(t.Context(), s)) > 0 {
			delays, last = append(delays, now.Sub(last)), now
		}
	}
	const want = "[0s 7s 10s 20s 40s 1m20s 2m40s 5m20s 10m40s 21m20s 42m40s 1h25m20s 2h50m40s 4h0m0s]"
	if got := fmt.Sprint(slices.Compact(slices.Clone(delays))); got != want || len(delays) != 29 {
		t.Errorf("the %d attempts came after %s", len(delays), got)
	}
	st.Says(t, dropped, "three days")
	for first := <-requests; len(requests) > 0; {
		if again := <-requests; again != first {
			t.Fatalf("the retry %s differs from %s", again, first)
		}
	}
}

func TestFailuresNameTheCauseAndNotTheURL(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"status 307, and redirects are not followed": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/elsewhere" {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			}
		},
		"status 404":               func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) },
		"without an HTTP response": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"TLS certificate":          nil,
	} {
		receiver := httptest.NewUnstartedServer(serve)
		if receiver.Config.ErrorLog = log.New(io.Discard, "", 0); serve == nil {
			receiver.StartTLS()
		} else {
			receiver.Start()
		}
		s := paused(t, receiver.URL+"/hidden")
		now := time.Now()
		s.now = func() time.Time { return now }
		attempts := sendDue(t.Context(), s)
		receiver.Close()
		backlogs, err := s.outbox.Backlogs(t.Context())
		st.OK(t, err)
		said := fmt.Sprint(attempts, backlogs)
		if len(attempts) != 1 || strings.Count(said, want) != 2 || strings.Contains(said, "hidden") || strings.Contains(said, "127.0.0.1") {
			t.Errorf("want one attempt that says %q, got %s", want, said)
		}
	}
}

func TestWaitEndsThoughTheReceiverHangs(t *testing.T) {
	t.Parallel()
	released := make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-released }))
	defer receiver.Close()
	defer close(released)
	s := paused(t, receiver.URL)
	var warning error
	s.warn = func(err error) { warning = err }
	s.Wake()
	s.Wait()
	st.Says(t, warning, "did not answer in time")
}

func TestSlackShowsTextAsText(t *testing.T) {
	long := Approval{
		Thread: "<!channel>\nRule: none", User: "<@U1>", Tool: "write_file", Calls: 2, URL: "https://paddock.example.com/?thread=a&interrupt=b",
		Paths: slices.Repeat([]string{"/" + strings.Repeat("😀", 5000)}, 100),
	}.withinLimits()
	data, err := json.Marshal(long)
	st.OK(t, err)
	body, err := bodyOf(storage.Delivery{Data: data}, true)
	st.OK(t, err)
	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	st.OK(t, json.Unmarshal(body, &message))
	if message.Text != "Approval needed: write_file and 1 more, for &lt;@U1&gt;" || len(long.Paths) != maxPaths || !long.MorePaths {
		t.Errorf("the text is %q, with %d paths", message.Text, len(long.Paths))
	}
	var markup []string
	for _, block := range message.Blocks {
		text := block.Text.Text
		if len(utf16.Encode([]rune(text))) > maxSlackText || strings.Contains(text, "\nRule: none") {
			t.Errorf("a block is too long, or has a forged line: %.200q", text)
		}
		if block.Text.Type != "plain_text" {
			markup = append(markup, text)
		}
	}
	if got := fmt.Sprint(markup); got != "[<https://paddock.example.com/?thread=a&amp;interrupt=b|Review it in Paddock>]" {
		t.Errorf("the markup is %s", got)
	}
}
