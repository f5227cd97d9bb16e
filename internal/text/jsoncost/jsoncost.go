// Package jsoncost estimates the memory that decoding a JSON document takes.
//
// A limit on a document's length does not bound that memory: the two bytes of "1," become
// a list element of 16 to 100 bytes, and the five of `{"":}` become a map of over 300.
package jsoncost

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// The estimates, in bytes. They include the copies that a growing slice or map leaves behind.
const (
	elementCost = 80  // an element of a list
	objectCost  = 320 // a map with room for smallObject members, or a struct
	memberCost  = 40  // one of an object's first smallObject members
	growthCost  = 400 // a member after those

	smallObject = 8
)

// maxDepth is the deepest nesting that encoding/json accepts.
const maxDepth = 10_000

// A container is a list or an object that is open.
type container struct {
	list    bool
	structs bool // the elements of lists in it are decoded as structs
	members int
}

// Exceeds reports whether decoding data would take more than limit bytes, not counting the
// text of its strings. Anywhere under one of structKeys, each element of a list counts as a
// struct, since encoding/json allocates one even for an element of the wrong type.
//
// The answer for invalid JSON is of no consequence, as decoders reject that before they allocate.
func Exceeds(data []byte, limit int64, structKeys ...string) bool {
	var (
		cost int64
		key  []byte // the last string, with its quotes
		top  container
		open []container
	)
	for i := 0; i < len(data) && cost <= limit && len(open) <= maxDepth; i++ {
		switch c := data[i]; c {
		case '"':
			start := i
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			key = data[start:min(i+1, len(data))]
		case '{', '[':
			open = append(open, top)
			top = container{list: c == '[', structs: top.structs || !top.list && isOneOf(key, structKeys)}
			if top.list {
				cost += top.elementCost(data[i+1:])
			}
		case '}', ']':
			if last := len(open) - 1; last >= 0 {
				top, open = open[last], open[:last]
			}
		case ',':
			if top.list {
				cost += top.elementCost(data[i+1:])
			}
		case ':':
			switch top.members++; {
			case top.members == 1:
				cost += objectCost + memberCost
			case top.members <= smallObject:
				cost += memberCost
			default:
				cost += growthCost
			}
		}
	}
	return cost > limit
}

// elementCost returns the cost of the list's element at the start of rest.
func (c container) elementCost(rest []byte) int64 {
	const space = " \t\r\n"
	rest = bytes.TrimLeft(rest, space)
	inside, isObject := bytes.CutPrefix(rest, []byte("{"))
	isEmpty := isObject && bytes.HasPrefix(bytes.TrimLeft(inside, space), []byte("}"))
	switch {
	case bytes.HasPrefix(rest, []byte("]")):
		return 0
	case isEmpty, c.structs && !isObject: // any other object is counted with its first member
		return elementCost + objectCost
	}
	return elementCost
}

// isOneOf matches a quoted key as encoding/json matches the name of a field.
func isOneOf(quoted []byte, names []string) bool {
	const longest = 400 // more than any name takes, even with every letter escaped
	if len(names) == 0 || len(quoted) > longest {
		return false
	}
	key := string(bytes.Trim(quoted, `"`))
	if strings.Contains(key, `\`) && json.Unmarshal(quoted, &key) != nil {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, key) })
}
