package memstore_test

import (
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
	"github.com/paddock/paddock/internal/storage/storagetest"
)

func open(testing.TB) storage.DB { return memstore.New() }

func TestConformance(t *testing.T) { storagetest.Run(t, open) }
func BenchmarkCommit(b *testing.B) { storagetest.Benchmark(b, open) }
