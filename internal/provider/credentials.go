package provider

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
)

// A SetupError is an error of Post that another attempt would repeat, such as
// missing credentials. The request is not retried.
type SetupError struct {
	// Problem names the cause and the fix.
	Problem string
	// Err is the error of the vendor's library, if any. It comes last in the
	// message, because it may be long enough to be cut short.
	Err error
}

func (e *SetupError) Error() string {
	if e.Err == nil {
		return e.Problem
	}
	return e.Problem + ": " + e.Err.Error()
}

// A Lazy holds a value that is costly to find, such as a cloud's credentials. Unlike
// [sync.OnceValues], it keeps no error, so a server recovers when its user signs in.
type Lazy[T any] struct {
	// Find must limit its own duration. It is not cancelled with the request that
	// started it, because others may be waiting for its result.
	Find func() (T, error)

	mu     sync.Mutex
	search *search[T]
}

type search[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Get returns the value, and finds it first if need be. Concurrent calls share one search.
func (l *Lazy[T]) Get(ctx context.Context) (value T, err error) {
	l.mu.Lock()
	s := l.search
	if s == nil {
		s = &search[T]{done: make(chan struct{})}
		l.search = s
		go func() {
			defer close(s.done)
			if s.value, s.err = l.Find(); s.err != nil {
				l.Forget()
			}
		}()
	}
	l.mu.Unlock()
	select {
	case <-s.done:
		return s.value, s.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// Forget makes the next call of Get find the value again.
func (l *Lazy[T]) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.search = nil
}

// Denied reports whether the outcome of Post casts doubt on the credentials, so that
// they should be looked for again.
func Denied(res *http.Response, err error) bool {
	_, setup := errors.AsType[*SetupError](err)
	return setup || res != nil && (res.StatusCode == http.StatusUnauthorized || res.StatusCode == http.StatusForbidden)
}

// IsRegion reports whether name can be a cloud's region, which becomes part of a host's name.
func IsRegion(name string) bool {
	return name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// withoutTokens removes a request's temporary credentials from the text of its
// error. AWS quotes the session token when a signature does not match.
func withoutTokens(text string, req *http.Request) string {
	if req == nil {
		return text
	}
	bearer, _ := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	for _, token := range []string{bearer, req.Header.Get("X-Amz-Security-Token")} {
		if len(token) >= minSecretSize {
			text = strings.ReplaceAll(text, token, "[key]")
		}
	}
	return text
}
