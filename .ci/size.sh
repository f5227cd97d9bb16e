#!/usr/bin/env bash
# Fails if a plain "go build" makes a binary of more than 75 MB.
set -euo pipefail
limit=75000000
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go build -o "$work/paddock" ./cmd/paddock
size=$(($(wc -c <"$work/paddock")))
echo "The binary has $size bytes. The limit is $limit."
if ((size > limit)); then
	echo "The binary is too large. Look for a new dependency with: go list -deps ./cmd/paddock" >&2
	exit 1
fi
