package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// MaxAddress is the maximum combined size of an item's namespace and key, in bytes.
const MaxAddress = 1024

// An Address names a store item.
type Address struct {
	Namespace []string `json:"namespace"`
	Key       string   `json:"key"`
}

// Check returns an error if the address is invalid.
func (a Address) Check() error {
	switch {
	case len(a.Namespace) == 0 || slices.ContainsFunc(a.Namespace, func(label string) bool { return label == "" || strings.Contains(label, ".") }):
		return fmt.Errorf(`%w: a "namespace" is a list of one or more labels, none empty or with a dot`, storage.ErrInvalid)
	case a.Key == "":
		return fmt.Errorf(`%w: an item needs a "key"`, storage.ErrInvalid)
	case len(join(a.Namespace).Escaped())+len(storage.Text(a.Key).Escaped()) > MaxAddress:
		return fmt.Errorf("%w: an item's namespace and key may have %d bytes together", storage.ErrInvalid, MaxAddress)
	}
	return nil
}

// An Item is a JSON object at an address.
type Item struct {
	Address
	Value   json.RawMessage `json:"value"`
	Created time.Time       `json:"created_at"`
	Updated time.Time       `json:"updated_at"`
}

// join ends each label with a dot, so that "red" is not a prefix of "redwood".
func join(labels []string) storage.Text {
	if len(labels) == 0 {
		return ""
	}
	return storage.Text(strings.Join(labels, ".") + ".")
}

func split(namespace storage.Text) []string {
	return strings.Split(strings.TrimSuffix(string(namespace), "."), ".")
}

const (
	selectItems = `SELECT namespace, name, value, created, updated FROM server_items`
	atAddress   = ` WHERE owner = $1 AND namespace = $2 AND name = $3`
	underPrefix = ` WHERE owner = $1 AND substr(namespace, 1, length($2)) = $2`
)

func scanItem(row sqlstore.Scanner) (item Item, err error) {
	var namespace storage.Text
	var created, updated int64
	err = row.Scan(&namespace, (*storage.Text)(&item.Key), (*[]byte)(&item.Value), &created, &updated)
	item.Namespace, item.Created, item.Updated = split(namespace), time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
	return item, err
}

// Item returns an item, or [storage.ErrNotFound].
func (c Catalog) Item(ctx context.Context, owner string, at Address) (Item, error) {
	return sqlstore.One(ctx, c.DB, scanItem, selectItems+atAddress, storage.Text(owner), join(at.Namespace), storage.Text(at.Key))
}

// PutItem creates or replaces an item.
func (c Catalog) PutItem(ctx context.Context, owner string, at Address, value json.RawMessage) error {
	return c.exec(ctx, `
		INSERT INTO server_items (owner, namespace, name, value, created, updated) VALUES ($1, $2, $3, $4, $5, $5)
		ON CONFLICT (owner, namespace, name) DO UPDATE SET value = excluded.value, updated = excluded.updated`,
		storage.Text(owner), join(at.Namespace), storage.Text(at.Key), string(value), storage.Now().UnixMicro())
}

// DeleteItem deletes an item if it exists.
func (c Catalog) DeleteItem(ctx context.Context, owner string, at Address) error {
	return c.exec(ctx, `DELETE FROM server_items`+atAddress, storage.Text(owner), join(at.Namespace), storage.Text(at.Key))
}

// Items yields the items at and below a namespace, in the order of their addresses.
func (c Catalog) Items(ctx context.Context, owner string, prefix []string) iter.Seq2[Item, error] {
	const page = 64
	return func(yield func(Item, error) bool) {
		for last := (Address{Namespace: prefix}); ; {
			items, err := sqlstore.All(ctx, c.DB, scanItem, selectItems+underPrefix+` AND (namespace, name) > ($3, $4) ORDER BY namespace, name LIMIT $5`,
				storage.Text(owner), join(prefix), join(last.Namespace), storage.Text(last.Key), page)
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, item := range items {
				if last = item.Address; !yield(item, nil) {
					return
				}
			}
			if len(items) < page {
				return
			}
		}
	}
}

// Namespaces returns the owner's namespaces that contain at least one item.
func (c Catalog) Namespaces(ctx context.Context, owner string) ([][]string, error) {
	return sqlstore.All(ctx, c.DB, func(row sqlstore.Scanner) ([]string, error) {
		namespace, err := sqlstore.Column[storage.Text](row)
		return split(namespace), err
	}, `SELECT DISTINCT namespace FROM server_items WHERE owner = $1`, storage.Text(owner))
}
