package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/text/jsoncost"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/stream"
	"github.com/paddock/paddock/server/internal/wire"
)

// A call is an authenticated request and its response writer.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	user   User
	limits Limits
	// secrets holds a closed workspace for each agent whose values the call has looked for.
	secrets map[string]*paddock.Workspace
}

// A handler responds to a call. If it returns an error, it must not have written anything.
type handler func(*call) error

// handle adds a route that requires authentication and refuses cross-site requests.
func (s *Server) handle(pattern string, serve handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		user, err := s.guard.identify(r)
		if errors.Is(err, errNoUser) && s.cfg.Authenticate != nil {
			w.Header().Set("WWW-Authenticate", `Bearer realm="sign-in"`) // tells the web UI not to ask for a key
			err = errorOf(http.StatusUnauthorized, "this server needs a valid token or key: sign in again, or send a key in the header X-Api-Key")
		}
		if err == nil {
			s.noteVisit(r.Context(), user.Name)
			err = serve(&call{w: w, r: r, ctx: storage.WithActor(r.Context(), user.actor()), user: user, limits: s.cfg.Limits})
		}
		if err != nil {
			s.fail(w, r, err)
		}
	})
}

// body reads the request's body, within the limits.
func (c *call) body() ([]byte, error) {
	tooLarge := func() error {
		return errorOf(http.StatusRequestEntityTooLarge, "the request is larger than the server's limit of %d bytes", c.limits.Body)
	}
	if c.r.ContentLength > c.limits.Body {
		return nil, tooLarge()
	}
	if c.r.ContentLength == 0 {
		return nil, nil
	}
	control := http.NewResponseController(c.w)
	data, err := io.ReadAll(deadlineReader{http.MaxBytesReader(c.w, c.r.Body, c.limits.Body), control, c.limits.SlowClient})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errorOf(http.StatusRequestTimeout, "nothing more of the request arrived for %v", c.limits.SlowClient)
	} else if err != nil {
		return nil, errorOf(http.StatusBadRequest, "the request was cut short: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{}) // otherwise the deadline would end a long response
	return data, nil
}

// A deadlineReader fails any read that takes longer than its timeout.
type deadlineReader struct {
	io.Reader
	control *http.ResponseController
	timeout time.Duration
}

func (r deadlineReader) Read(data []byte) (int, error) {
	_ = r.control.SetReadDeadline(time.Now().Add(r.timeout)) // not every ResponseWriter supports deadlines
	return r.Reader.Read(data)
}

// decode reads a JSON body. Unknown fields are ignored, and null or no body leaves into as it is.
func (c *call) decode(into any) error {
	data, err := c.jsonBody()
	if err != nil {
		return err
	}
	return decode(data, into)
}

// minDecodedSize is the memory that the lists and objects of any request may take once they
// are decoded. A server that accepts larger bodies than the default allows more in proportion.
const minDecodedSize = 80 << 20

// jsonBody is body for JSON, which every route that takes JSON must use. It refuses a body
// that would take too much memory to decode, and removes the byte order mark that a file
// saved on Windows may have.
func (c *call) jsonBody() ([]byte, error) {
	data, err := c.body()
	limit := max(minDecodedSize, 5*min(c.limits.Body, math.MaxInt64/5))
	// Messages, updates and decisions become large structs, however short their JSON is.
	if jsoncost.Exceeds(data, limit, "messages", "updates", "resume", "response") {
		return nil, wire.Invalid("the request has too many list elements and object members, which would take over %d MiB of memory: split it, or send bulk data as a string", limit>>20)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

func decode(data []byte, into any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	if !utf8.Valid(data) {
		return wire.Invalid("the request is not UTF-8")
	}
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		what := "the request"
		if wrong.Field != "" {
			what = strconv.Quote(wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:])
		}
		return wire.Invalid("%s must be %s, not a JSON %.40s", what, jsonKind(wrong.Type), wrong.Value)
	} else if err != nil {
		return wire.Invalid("the request is not valid JSON: %v", err)
	}
	return nil
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

// flag reads a boolean from the query.
func (c *call) flag(name string) bool {
	set, _ := strconv.ParseBool(c.r.URL.Query().Get(name)) // anything else is false
	return set
}

// list reads a list from the query, in any of the forms that clients send.
func (c *call) list(name string) (items []string) {
	for _, value := range c.r.URL.Query()[name] {
		var listed []string
		if json.Unmarshal([]byte(value), &listed) != nil {
			listed = strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
		}
		items = append(items, listed...)
	}
	return items
}

// reply sends a value as JSON.
func (c *call) reply(value any) error {
	// A write error means that the client has gone, so there is nobody to report it to.
	_ = stream.NewWriter(c.w, "application/json", c.limits.SlowClient).Send(wire.JSON(value))
	return nil
}

// done responds with 204 No Content if err is nil, and otherwise returns err.
func (c *call) done(err error) error {
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(wire.JSON(value))
}

// A statusError is an error with a specific HTTP status.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func errorOf(status int, format string, args ...any) error {
	return &statusError{status, fmt.Sprintf(format, args...)}
}

// unsupported returns the error for a protocol feature that Paddock lacks. Clients do not
// retry its status.
func unsupported(feature, instead string) error {
	return wire.Invalid("Paddock does not serve %s: %s", feature, instead)
}

// statusOf returns the HTTP status for an error.
func statusOf(err error) int {
	is := func(targets ...error) bool {
		for _, target := range targets {
			if errors.Is(err, target) {
				return true
			}
		}
		return false
	}
	own, isOwn := errors.AsType[*statusError](err)
	_, isConflict := errors.AsType[*paddock.ConflictError](err)
	_, isAboutPath := errors.AsType[*fs.PathError](err)
	switch {
	case isOwn:
		return own.status
	case is(storage.ErrUnavailable, storage.ErrClosed, queue.ErrStopping):
		return http.StatusServiceUnavailable
	case is(storage.ErrFull):
		return http.StatusInsufficientStorage
	case is(paddock.ErrNotFound, fs.ErrNotExist):
		return http.StatusNotFound
	case is(fs.ErrPermission):
		return http.StatusForbidden
	case isConflict, is(paddock.ErrBusy, paddock.ErrUnsettled, queue.ErrBusy, storage.ErrExists):
		return http.StatusConflict
	case isAboutPath, is(paddock.ErrInvalid, storage.ErrInvalid, fs.ErrInvalid):
		return http.StatusUnprocessableEntity
	case is(queue.ErrFull):
		return http.StatusTooManyRequests
	}
	return http.StatusInternalServerError
}

// explain returns the status and the message to send for an error. It logs server errors.
func (s *Server) explain(r *http.Request, err error) (status int, text string) {
	if status = statusOf(err); status >= http.StatusInternalServerError && r.Context().Err() == nil && !errors.Is(err, queue.ErrStopping) {
		s.cfg.Logger.Error("a request failed", "method", r.Method, "path", r.URL.Path, "error", err)
	}
	return status, err.Error()
}

// fail answers with an error as the Python server does.
func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, text := s.explain(r, err)
	switch status {
	case http.StatusUnauthorized:
		if w.Header().Get("WWW-Authenticate") == "" {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, wire.Object{"detail": text})
}
