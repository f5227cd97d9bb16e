package seatbelt

import (
	"testing"

	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/executor/plan"
)

func TestConformance(t *testing.T) { executortest.Run(t, New(plan.NewHost(nil))) }
