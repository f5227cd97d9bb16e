#!/usr/bin/env bash
# Measures the CPU time (user and system) of a cold build, and the binary's size.
# It also builds net/http, so that results from different machines can be compared.
set -euo pipefail
export LC_ALL=C # for the decimal point
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Prints the CPU seconds that "go build" takes with an empty build cache.
cold_build() {
	local cache TIMEFORMAT='%U %S'
	cache=$(mktemp -d "$work/cache.XXXXXX")
	{ time GOCACHE=$cache go build "$@" 2>&3; } 3>&2 2>"$work/time" || return
	awk '{ print $1 + $2 }' "$work/time"
}

go list -deps ./cmd/paddock >/dev/null # downloads the modules before the clock starts
http=$(cold_build net/http)
paddock=$(cold_build -o "$work/paddock" ./cmd/paddock)
awk -v http="$http" -v paddock="$paddock" -v size="$(wc -c <"$work/paddock")" 'BEGIN {
	printf "net/http     %.0f CPU-seconds\n", http
	printf "cmd/paddock  %.0f CPU-seconds, %.1f times net/http\n", paddock, paddock / http
	printf "binary       %.1f MB\n", size / 1e6
}'
