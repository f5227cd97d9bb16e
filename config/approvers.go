package config

import (
	"time"

	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/policy"
)

type approvers struct {
	Users   []string        `yaml:"users" doc:"The users who may approve."`
	Groups  []string        `yaml:"groups" doc:"The groups whose members may approve."`
	Count   *int            `yaml:"count" doc:"How many different people must approve. Default: 1."`
	Expires *units.Duration `yaml:"expires" doc:"How long they have, after which the call is rejected. Default: no limit."`
}

func (a *approvers) public() *policy.Approvers {
	if a == nil {
		return nil
	}
	public := &policy.Approvers{Users: a.Users, Groups: a.Groups}
	if a.Count != nil {
		public.Count = *a.Count
	}
	if a.Expires != nil {
		public.Expires = time.Duration(*a.Expires)
	}
	return public
}

// approvers refuses zeros, which the library would take for the defaults.
func (v *validator) approvers(place string, a *approvers) {
	switch {
	case a == nil:
	case a.Count != nil && *a.Count == 0:
		v.fail(place+".count", "at least one person must approve: give 1 or more, or remove the approvers")
	case a.Expires != nil && *a.Expires == 0:
		v.fail(place+".expires", "nobody could approve in no time: give a time such as 24h, or leave the key out for no limit")
	}
}
