package pgengine

import "github.com/paddock/paddock/internal/storage"

// commitWithVersions is commitWithOutbox for a batch that also changes memory files.
const commitWithVersions = outboxClauses + `, versions AS (
		INSERT INTO memory_versions (file, version, created, author, thread_id, hash, size)
		SELECT v.* FROM thread, unnest($24::text[], $25::bigint[], $26::bigint[], $27::text[], $28::text[], $29::text[], $30::bigint[]) AS v
		ON CONFLICT DO NOTHING
	) SELECT outcome FROM committed`

// versionColumns returns the arguments that commitWithVersions adds.
func versionColumns(batch *storage.Batch) []any {
	var (
		files, hashes         []string
		numbers, times, sizes []int64
		users, threads        []storage.Text
	)
	for _, v := range batch.Versions {
		files, numbers, times = append(files, v.File), append(numbers, v.Version), append(times, v.Time.UnixMicro())
		users, threads = append(users, storage.Text(v.User)), append(threads, storage.Text(v.Thread))
		hashes, sizes = append(hashes, v.Hash), append(sizes, v.Size)
	}
	return []any{files, numbers, times, users, threads, hashes, sizes}
}
