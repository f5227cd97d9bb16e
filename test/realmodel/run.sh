#!/usr/bin/env bash
# Runs the dispatch desk and the team assistant on a real local model, served
# by llama.cpp on loopback. The model may fail its task; the harness must not.
#
#   test/realmodel/run.sh MODEL.gguf [llama-server flags]
#
# For a model whose chat template leaves out tools, add
# --chat-template-file test/realmodel/tools.jinja.
set -euo pipefail
model=${1:?give the path of a GGUF model}
shift
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
port=${PORT:-18080}
patience=${PATIENCE:-20m}

llama-server --model "$model" --host 127.0.0.1 --port "$port" --ctx-size 8192 --parallel 1 --jinja \
	--temp 0 --n-predict 400 --offline "$@" >"$work/server.log" 2>&1 &
server=$!
trap 'kill "$server"; echo "Logs and data are in $work"' EXIT

(cd "$root" && go build -o "$work/" ./cmd/paddock ./examples/dispatch)
until curl -fs --noproxy '*' -o /dev/null "http://127.0.0.1:$port/health"; do
	kill -0 "$server"
	sleep 1
done
export OPENAI_BASE_URL=http://127.0.0.1:$port/v1 PADDOCK_DATA=$work/data
unset OPENAI_API_KEY

echo "== dispatch desk"
status=0
timeout "$patience" "$work/dispatch" -model openai-compatible:local < <(yes) || status=$?
echo "exit status $status"

cp -R "$root/examples/team-assistant" "$work/team"
cd "$work/team"
paddock() { timeout -s INT "$patience" "$work/paddock" "$@"; }
thread=0
for prompt in "Fix the failing test" "Read the file /workspace/.env" "Run the command: ls -a /workspace"; do
	echo "== team assistant: $prompt"
	thread=$((thread + 1)) status=0
	paddock run --model openai-compatible:local --thread "$thread" "$prompt" </dev/null || status=$?
	for ((approvals = 0; status == 3 && approvals < 5; approvals++)); do
		status=0
		paddock resume "$thread" --model openai-compatible:local --approve </dev/null || status=$?
	done
	echo "exit status $status"
done
paddock audit
paddock audit verify
