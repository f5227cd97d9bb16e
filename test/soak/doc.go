// Package soak keeps one server under a mixed load, and checks that what it holds levels off.
//
//	go test ./test/soak                           # a few rounds, without judging growth
//	go test ./test/soak -v -timeout 0 -soak 30m   # the long run
package soak
