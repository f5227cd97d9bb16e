#!/usr/bin/env bash
# Runs the dispatch desk and the team assistant on a real local model, served
# by Ollama on loopback. The model may fail its task; the harness must not.
#
#   test/realmodel/run.sh MODEL.gguf [TEMPLATE]
#
# TEMPLATE is a file with an Ollama chat template. Give one if the template that
# Ollama picks for the model does not support tool calls.
set -euo pipefail
model=$(realpath "${1:?give the path of a GGUF model}")
template=${2:+$(cat "$2")}
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
limit=${TIMEOUT:-20m}
export OLLAMA_HOST=127.0.0.1:${PORT:-18080} PADDOCK_DATA=$work/data

HOME=$work OLLAMA_NO_CLOUD=1 OLLAMA_CONTEXT_LENGTH=8192 ollama serve >"$work/server.log" 2>&1 &
server=$!
trap 'kill "$server"; wait "$server"; rm -rf "$work/.ollama"; echo "Logs and data are in $work"' EXIT

(cd "$root" && go build -o "$work/" ./cmd/paddock ./examples/dispatch)
until ollama list >/dev/null 2>&1; do
	kill -0 "$server"
	sleep 1
done
cat >"$work/Modelfile" <<END
FROM $model
PARAMETER temperature 0
PARAMETER num_predict 400
PARAMETER num_thread ${THREADS:-$(nproc)}
END
if [ -n "$template" ]; then
	printf 'TEMPLATE """%s\n"""\n' "$template" >>"$work/Modelfile"
fi
ollama create local -f "$work/Modelfile" >>"$work/server.log" 2>&1

echo "== dispatch desk"
status=0
timeout "$limit" "$work/dispatch" -model ollama:local < <(yes) || status=$?
echo "exit status $status"

cp -R "$root/examples/team-assistant" "$work/team"
cd "$work/team"
paddock() { timeout -s INT "$limit" "$work/paddock" "$@"; }
thread=0
for prompt in "Fix the failing test" "Read the file /workspace/.env" "Run the command: ls -a /workspace"; do
	echo "== team assistant: $prompt"
	thread=$((thread + 1)) status=0
	paddock run --model ollama:local --thread "$thread" "$prompt" </dev/null || status=$?
	for ((approvals = 0; status == 3 && approvals < 5; approvals++)); do
		status=0
		paddock resume "$thread" --model ollama:local --approve </dev/null || status=$?
	done
	echo "exit status $status"
done
paddock audit
paddock audit verify
