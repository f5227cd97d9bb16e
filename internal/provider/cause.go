package provider

import (
	"errors"
	"net/http"

	"github.com/paddock/paddock/llm"
)

// A Cause is the kind of problem behind a failed request.
type Cause int

// The causes.
const (
	OtherCause Cause = iota
	BadKey
	UnknownModel
	NoTools
	Unreachable
	Quota  // a rate limit, or an account without credit
	Outage // any other failure that may pass
)

// An Error is a model's error for a request that its provider did not answer.
type Error struct {
	Cause Cause
	err   error
}

func (e *Error) Error() string { return e.err.Error() }

func (e *Error) Unwrap() error { return e.err }

// Is matches [llm.ErrUnavailable] if neither the request nor the settings are at fault.
func (e *Error) Is(target error) bool {
	return target == llm.ErrUnavailable && (e.Cause == Unreachable || e.Cause == Quota || e.Cause == Outage)
}

func (f *Failure) classify() Cause {
	switch _, setup := errors.AsType[*SetupError](f.cause); {
	case f.overflow() || f.blocked() || setup: // a SetupError names its own fix
		return OtherCause
	case f.unreachable():
		return Unreachable
	case f.status == http.StatusTooManyRequests || f.status == http.StatusPaymentRequired ||
		f.mentions("insufficient_quota", "credit balance", "usage limits", "servicequotaexceeded"):
		return Quota
	case f.status == http.StatusUnauthorized || f.status == http.StatusForbidden || f.mentions("api key not valid", "api key expired"):
		return BadKey
	case f.mentions("tool", "function call") && f.mentions("not support", "n't support", "that support", "unsupported", "requires --"):
		return NoTools
	case f.status == http.StatusNotFound || f.mentions("model_not_found", "model identifier is invalid", "not a valid model", "model not exist", "unknown model"):
		return UnknownModel
	case f.status >= http.StatusInternalServerError || f.retryLimit() > 0:
		return Outage
	}
	return OtherCause
}
