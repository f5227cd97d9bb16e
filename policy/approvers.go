package policy

import "time"

// Approvers says who must approve the calls that a rule with the mode
// [Interrupt] covers. The people who asked for a call never count.
type Approvers struct {
	// Users and the members of Groups may approve. At least one name is required.
	Users  []string `json:"users,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Count is how many different people must approve. Zero means one.
	Count int `json:"count"`
	// Expires is how long they have. Zero means no limit.
	Expires time.Duration `json:"expires,omitempty"`
}
