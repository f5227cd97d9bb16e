// Package cluster tests the paddock command as operators run it: as several
// processes on a real PostgreSQL, and on disks and databases that fail.
//
//	. .ci/postgres.sh; . .ci/s3.sh
//	go test ./test/cluster                                                # with the short fault test
//	go test ./test/cluster -v -run Faults -timeout 30m -jobs 200 -seed 7  # the long one
//	go test ./test/cluster -run NONE -bench . -benchtime 1x               # the figures
package cluster
