// Package catalog stores each user's assistants and store items.
package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// MaxVersions is the maximum number of versions that one user may keep, across all assistants.
const MaxVersions = 10_000

// A Catalog reads and writes the assistant and item tables of a database.
type Catalog struct{ DB *sqlstore.DB }

// An Assistant is a named alias of an agent. Its settings are stored for clients, and do
// not affect the agent.
type Assistant struct {
	ID          string         `json:"assistant_id"`
	Graph       string         `json:"graph_id"`
	Name        string         `json:"name"`
	Description *string        `json:"description"`
	Version     int            `json:"version"`
	Config      map[string]any `json:"config"`
	Context     map[string]any `json:"context"`
	Metadata    map[string]any `json:"metadata"`
	Created     time.Time      `json:"created_at"`
	Updated     time.Time      `json:"updated_at"`
}

func scanAssistant(row sqlstore.Scanner) (*Assistant, error) {
	data, err := sqlstore.Column[[]byte](row)
	if err != nil {
		return nil, err
	}
	assistant := new(Assistant)
	return assistant, json.Unmarshal(data, assistant)
}

// Assistant returns the latest version of an assistant, or [storage.ErrNotFound].
func (c Catalog) Assistant(ctx context.Context, owner, id string) (*Assistant, error) {
	return sqlstore.One(ctx, c.DB, scanAssistant, `SELECT data FROM server_assistants WHERE owner = $1 AND id = $2 AND latest`, storage.Text(owner), storage.Text(id))
}

// Assistants returns the latest version of each of an owner's assistants.
func (c Catalog) Assistants(ctx context.Context, owner string) ([]*Assistant, error) {
	return sqlstore.All(ctx, c.DB, scanAssistant, `SELECT data FROM server_assistants WHERE owner = $1 AND latest ORDER BY id`, storage.Text(owner))
}

// Versions returns an assistant's versions, the newest first.
func (c Catalog) Versions(ctx context.Context, owner, id string) ([]*Assistant, error) {
	return sqlstore.All(ctx, c.DB, scanAssistant, `SELECT data FROM server_assistants WHERE owner = $1 AND id = $2 ORDER BY version DESC`, storage.Text(owner), id)
}

// AddVersion stores an assistant as its latest version. It fails with
// [storage.ErrExists] if that version has been stored already.
func (c Catalog) AddVersion(ctx context.Context, owner string, assistant *Assistant) error {
	data, err := json.Marshal(assistant)
	if err != nil {
		return err
	}
	if len(data) > storage.MaxMetadata {
		return fmt.Errorf("%w: an assistant may have %d bytes, not %d", storage.ErrInvalid, storage.MaxMetadata, len(data))
	}
	return c.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error {
		var count int
		if err := tx.QueryRowContext(ctx, `SELECT count(*) FROM server_assistants WHERE owner = $1`, storage.Text(owner)).Scan(&count); err != nil {
			return err
		} else if count >= MaxVersions {
			return fmt.Errorf("%w: a user may keep %d versions of assistants; delete an assistant first", storage.ErrInvalid, MaxVersions)
		}
		n, err := sqlstore.Affected(ctx, tx, `INSERT INTO server_assistants (owner, id, version, latest, data) VALUES ($1, $2, $3, TRUE, $4) ON CONFLICT DO NOTHING`,
			storage.Text(owner), assistant.ID, assistant.Version, string(data))
		if err != nil {
			return err
		} else if n == 0 {
			return fmt.Errorf("version %d of assistant %s: %w", assistant.Version, assistant.ID, storage.ErrExists)
		}
		return setLatest(ctx, tx, owner, assistant)
	})
}

// SetLatest makes a stored version the assistant's current version.
func (c Catalog) SetLatest(ctx context.Context, owner string, version *Assistant) error {
	return c.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error { return setLatest(ctx, tx, owner, version) })
}

func setLatest(ctx context.Context, tx sqlstore.Querier, owner string, version *Assistant) error {
	_, err := tx.ExecContext(ctx, `UPDATE server_assistants SET latest = (version = $3) WHERE owner = $1 AND id = $2`, storage.Text(owner), version.ID, version.Version)
	return err
}

// DeleteAssistant deletes all of an assistant's versions.
func (c Catalog) DeleteAssistant(ctx context.Context, owner, id string) error {
	return c.exec(ctx, `DELETE FROM server_assistants WHERE owner = $1 AND id = $2`, storage.Text(owner), id)
}

func (c Catalog) exec(ctx context.Context, statement string, args ...any) error {
	return c.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}
