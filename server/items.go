package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/catalog"
	"github.com/paddock/paddock/server/internal/wire"
)

func (s *Server) putItem(c *call) error {
	var request struct {
		catalog.Address
		Value json.RawMessage `json:"value"`
		TTL   json.RawMessage `json:"ttl"`
	}
	if err := c.decode(&request); err != nil {
		return err
	}
	switch err := request.Check(); {
	case err != nil:
		return err
	case !wire.Absent(request.TTL):
		return unsupported(`an item's "ttl"`, "delete the item when it is no longer needed")
	case wire.Absent(request.Value) || request.Value[0] != '{':
		return wire.Invalid(`an item's "value" must be an object`)
	}
	if ns := s.findMounted(request.Namespace); ns != nil {
		content, err := wire.ParseFile(request.Value)
		if err != nil {
			return wire.Invalid("the items of this namespace are files: %v", err)
		}
		return c.done(s.writeMounted(c, ns, request.Key, content))
	}
	return c.done(s.catalog.PutItem(c.ctx, c.user.Name, request.Address, request.Value))
}

func (s *Server) deleteItem(c *call) error {
	var at catalog.Address
	if err := c.decode(&at); err != nil {
		return err
	}
	if err := at.Check(); err != nil {
		return err
	}
	if ns := s.findMounted(at.Namespace); ns != nil {
		return c.done(s.writeMounted(c, ns, at.Key, nil))
	}
	return c.done(s.catalog.DeleteItem(c.ctx, c.user.Name, at))
}

// getItem answers null for an item that does not exist, as clients expect.
func (s *Server) getItem(c *call) (err error) {
	at := catalog.Address{Namespace: strings.Split(c.r.URL.Query().Get("namespace"), "."), Key: c.r.URL.Query().Get("key")}
	if err := at.Check(); err != nil {
		return err
	}
	var item catalog.Item
	if ns := s.findMounted(at.Namespace); ns != nil {
		item, err = ns.item(c, at.Key)
	} else {
		item, err = s.catalog.Item(c.ctx, c.user.Name, at)
	}
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return c.reply(nil)
	} else if err != nil {
		return err
	}
	return c.reply(item)
}

func (s *Server) searchItems(c *call) error {
	var search struct {
		listing
		Prefix []string    `json:"namespace_prefix"`
		Filter wire.Object `json:"filter"`
		Query  string      `json:"query"`
	}
	if err := c.decode(&search); err != nil {
		return err
	}
	if search.Query != "" {
		return unsupported(`searching items by meaning, with "query"`, `use "filter"`)
	}
	if err := cmp.Or(search.validate(), checkFilter(search.Filter)); err != nil {
		return err
	}
	var sources []iter.Seq2[catalog.Item, error]
	for _, ns := range s.mountedNamespaces() {
		if len(search.Prefix) <= len(ns.labels) && slices.Equal(search.Prefix, ns.labels[:len(search.Prefix)]) {
			sources = append(sources, ns.items(c))
		}
	}
	found, skip := []catalog.Item{}, search.Offset
	for _, source := range append(sources, s.catalog.Items(c.ctx, c.user.Name, search.Prefix)) {
		for item, err := range source {
			var value any
			switch {
			case err != nil:
				return err
			case len(search.Filter) > 0 && (json.Unmarshal(item.Value, &value) != nil || !matches(value, search.Filter)):
			case skip > 0:
				skip--
			default:
				if found = append(found, item); len(found) == search.Limit {
					return c.reply(wire.Object{"items": found})
				}
			}
		}
	}
	return c.reply(wire.Object{"items": found})
}

// comparisons maps each filter operator to the results of compareJSON that satisfy it.
var comparisons = map[string][]int{"$eq": {0}, "$ne": {-1, 1, unordered}, "$gt": {1}, "$gte": {0, 1}, "$lt": {-1}, "$lte": {-1, 0}}

const unordered = 2

func checkFilter(filter wire.Object) error {
	for key, value := range filter {
		if strings.HasPrefix(key, "$") && comparisons[key] == nil {
			return unsupported("the filter operator "+string(wire.JSON(key)), "use $eq, $ne, $gt, $gte, $lt or $lte")
		}
		if nested, ok := value.(wire.Object); ok {
			if err := checkFilter(nested); err != nil {
				return err
			}
		}
	}
	return nil
}

// matches reports whether a value equals what is wanted, has its fields, or satisfies its operators.
func matches(value, wanted any) bool {
	filter, isFilter := wanted.(wire.Object)
	if !isFilter {
		return compareJSON(value, wanted) == 0
	}
	fields, _ := value.(wire.Object)
	for key, operand := range filter {
		if orders := comparisons[key]; orders != nil && !slices.Contains(orders, compareJSON(value, operand)) || orders == nil && !matches(fields[key], operand) {
			return false
		}
	}
	return true
}

func compareJSON(a, b any) int {
	switch a := a.(type) {
	case float64:
		if b, ok := b.(float64); ok {
			return cmp.Compare(a, b)
		}
	case string:
		if b, ok := b.(string); ok {
			return cmp.Compare(a, b)
		}
	}
	if reflect.DeepEqual(a, b) {
		return 0
	}
	return unordered
}

func (s *Server) listNamespaces(c *call) error {
	search := struct {
		listing
		Prefix   []string `json:"prefix"`
		Suffix   []string `json:"suffix"`
		MaxDepth int      `json:"max_depth"`
	}{listing: listing{Limit: 100}}
	if err := c.decode(&search); err != nil {
		return err
	}
	all, err := s.catalog.Namespaces(c.ctx, c.user.Name)
	if err = cmp.Or(err, search.validate()); err != nil {
		return err
	}
	for _, ns := range s.mountedNamespaces() {
		all = append(all, ns.labels)
	}
	fits := func(pattern, label string) bool { return pattern == "*" || pattern == label }
	found := [][]string{}
	for _, labels := range all {
		if max(len(search.Prefix), len(search.Suffix)) > len(labels) ||
			!slices.EqualFunc(search.Prefix, labels[:len(search.Prefix)], fits) ||
			!slices.EqualFunc(search.Suffix, labels[len(labels)-len(search.Suffix):], fits) {
			continue
		}
		if search.MaxDepth > 0 {
			labels = labels[:min(len(labels), search.MaxDepth)]
		}
		found = append(found, labels)
	}
	slices.SortFunc(found, slices.Compare)
	return c.reply(wire.Object{"namespaces": window(slices.CompactFunc(found, slices.Equal), search.Offset, search.Limit)})
}
