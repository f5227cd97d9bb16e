#!/usr/bin/env bash
# Builds the Linux archive and runs its demo outside the checkout.
set -euo pipefail
make dist VERSION=ci PLATFORMS="linux/$(go env GOARCH)"
(cd dist && sha256sum --check SHA256SUMS)

work=$(mktemp -d)
tar -xzf dist/paddock-ci-linux-*.tar.gz -C "$work" --strip-components=1
cd "$work"
./paddock --version | grep -w ci
./paddock demo --addr 127.0.0.1:0 >demo.log 2>&1 &
demo=$!
trap 'kill "$demo"; wait "$demo" || true; cat demo.log; rm -rf "$work"' EXIT
for _ in $(seq 300); do
	url=$(grep -om1 'http://127.0.0.1:[0-9]*' demo.log) && break
	sleep 0.1
done
curl -fsS --noproxy '*' --compressed "$url/" | grep -i '<title>'
curl -fsS --noproxy '*' "$url/runs/wait" -H 'Content-Type: application/json' \
	-d '{"assistant_id": "dispatch", "input": {"messages": [{"type": "human", "content": "File a report."}]}}' | grep -c action_requests
