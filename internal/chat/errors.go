package chat

import (
	"errors"
	"fmt"
)

// A Code is the part of a failure that a program can act on.
type Code string

// The codes that tools and commands report.
const (
	NotAllowed  Code = "NOT_ALLOWED"
	NotApproved Code = "NOT_APPROVED"
	Ambiguous   Code = "AMBIGUOUS"
	NotFound    Code = "NOT_FOUND"
	NotLinked   Code = "NOT_LINKED"
	Invalid     Code = "INVALID"
	Unavailable Code = "UNAVAILABLE"
)

// An Error says what happened and what to do next.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf returns an *Error with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err carries this code.
func (c Code) Is(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == c
}

// AsError returns the *Error in err. A failure without a code is Unavailable.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Unavailable, Message: err.Error()}
}

// ErrNotLinked is the answer to anything that needs an account while there is none.
var ErrNotLinked error = &Error{NotLinked, "no WhatsApp account is linked. In a terminal, run: whatsapp-channel pair"}
