package policy

import (
	"fmt"
	"strings"
)

// String returns "read", "write" or "read, write".
func (o Op) String() string {
	switch o {
	case 0:
		return ""
	case Read:
		return "read"
	case Write:
		return "write"
	case Read | Write:
		return "read, write"
	}
	return fmt.Sprintf("Op(%d)", uint8(o))
}

// MarshalText writes what [Op.String] returns.
func (o Op) MarshalText() ([]byte, error) {
	if o > Read|Write {
		return nil, fmt.Errorf("unknown operation %d", uint8(o))
	}
	return []byte(o.String()), nil
}

// UnmarshalText reads one or more operations, separated by commas, in any letter case.
func (o *Op) UnmarshalText(text []byte) error {
	var ops Op
	for word := range strings.SplitSeq(string(text), ",") {
		switch word = strings.TrimSpace(word); strings.ToLower(word) {
		case "read":
			ops |= Read
		case "write":
			ops |= Write
		default:
			return fmt.Errorf("unknown operation %q: use read or write", word)
		}
	}
	*o = ops
	return nil
}

// String returns "allow", "interrupt" or "deny".
func (m Mode) String() string {
	switch m {
	case Allow:
		return "allow"
	case Interrupt:
		return "interrupt"
	case Deny:
		return "deny"
	}
	return fmt.Sprintf("Mode(%d)", uint8(m))
}

// MarshalText writes what [Mode.String] returns.
func (m Mode) MarshalText() ([]byte, error) {
	if m > Deny {
		return nil, fmt.Errorf("unknown mode %d", uint8(m))
	}
	return []byte(m.String()), nil
}

// UnmarshalText reads a mode's name in any letter case.
func (m *Mode) UnmarshalText(text []byte) error {
	for mode := range Deny + 1 {
		if strings.EqualFold(strings.TrimSpace(string(text)), mode.String()) {
			*m = mode
			return nil
		}
	}
	return fmt.Errorf("unknown mode %q: use allow, interrupt or deny", text)
}
