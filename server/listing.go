package server

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/server/internal/wire"
)

const (
	defaultLimit = 10
	maxLimit     = 1000
	maxOffset    = 1 << 30
)

// maxPageBytes limits the total size of the states in one response, since each state holds
// a whole conversation. Tests lower it.
var maxPageBytes = 64 << 20

// A listing holds the paging, sorting and field selection that every kind of search accepts.
type listing struct {
	Limit     int      `json:"limit"`
	Offset    int      `json:"offset"`
	SortBy    string   `json:"sort_by"`
	SortOrder string   `json:"sort_order"`
	Select    []string `json:"select"`
}

// validate checks the listing, and fills in the default limit.
func (l *listing) validate() error {
	if l.Limit = cmp.Or(l.Limit, defaultLimit); l.Limit < 0 || l.Limit > maxLimit || l.Offset < 0 || l.Offset > maxOffset {
		return wire.Invalid(`"limit" must be from 1 to %d, and "offset" from 0 to %d`, maxLimit, maxOffset)
	}
	return oneOf("sort_order", l.SortOrder, "asc", "desc")
}

// listing reads a listing from the query string.
func (c *call) listing() (l listing, err error) {
	for name, into := range map[string]*int{"limit": &l.Limit, "offset": &l.Offset} {
		if *into, err = strconv.Atoi(cmp.Or(c.r.URL.Query().Get(name), "0")); err != nil {
			return l, wire.Invalid("%q must be a whole number", name)
		}
	}
	l.Select = c.list("select")
	return l, l.validate()
}

func (l *listing) wants(field string) bool {
	return len(l.Select) == 0 || slices.Contains(l.Select, field)
}

// pick returns the objects with their selected fields only.
func (l *listing) pick(objects []wire.Object) []wire.Object {
	for _, object := range objects {
		maps.DeleteFunc(object, func(field string, _ any) bool { return !l.wants(field) })
	}
	return wire.List(objects)
}

// orders maps each allowed sort_by value to its ascending comparison.
type orders[T any] map[string]func(a, b T) int

// sort sorts items, by the time of creation unless the listing names another order.
func (o orders[T]) sort(items []T, l listing) error {
	compare := o[cmp.Or(l.SortBy, "created_at")]
	if compare == nil {
		return oneOf("sort_by", l.SortBy, slices.Sorted(maps.Keys(o))...)
	}
	if l.SortOrder == "asc" {
		slices.SortStableFunc(items, compare)
	} else {
		slices.SortStableFunc(items, func(a, b T) int { return compare(b, a) })
	}
	return nil
}

// replyPage responds with the items in found that the listing selects.
func replyPage[T any](c *call, l listing, found []T, describe func(T) wire.Object) error {
	c.w.Header().Set("X-Pagination-Total", strconv.Itoa(len(found)))
	if next := l.Offset + l.Limit; next < len(found) {
		c.w.Header().Set("X-Pagination-Next", strconv.Itoa(next))
	}
	var objects []wire.Object
	for _, item := range window(found, l.Offset, l.Limit) {
		objects = append(objects, describe(item))
	}
	return c.reply(l.pick(objects))
}

func window[T any](items []T, offset, limit int) []T {
	return items[min(offset, len(items)):min(offset+limit, len(items))]
}

// hasFields reports whether object has every key of wanted, with an equal value.
func hasFields(object, wanted wire.Object) bool {
	for key, value := range wanted {
		if found, ok := object[key]; !ok || !reflect.DeepEqual(found, value) {
			return false
		}
	}
	return true
}

// oneOf returns an error unless value is empty or one of the allowed values.
func oneOf[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return wire.Invalid("%q must be one of %s, not %.40q", field, strings.Join(names, ", "), value)
}
