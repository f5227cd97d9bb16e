# shellcheck shell=bash
# Source this to start a throwaway S3 server (SeaweedFS) on loopback. It exports
# PADDOCK_TEST_S3 and the AWS variables, and defines stop_s3.

# Prints the path of the server's program, installing it first if need be.
find_weed() {
	local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/paddock/seaweedfs
	command -v weed && return
	if [ ! -x "$prefix/bin/weed" ]; then
		if ! command -v micromamba >/dev/null; then
			echo "the S3 tests need SeaweedFS: put weed on PATH, or install micromamba" >&2
			return 1
		fi
		micromamba create -q -y -p "$prefix" -c conda-forge seaweedfs >&2 || return
	fi
	echo "$prefix/bin/weed"
}

# Prints the first of eight free ports in a row, below those that the kernel hands out.
free_ports() {
	local first port
	while :; do
		first=$((20000 + RANDOM % 10000))
		for ((port = first; port < first + 8; port++)); do
			(exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null && continue 2
		done
		echo "$first"
		return
	done
}

s3_put() {
	curl -fs -o /dev/null --noproxy '*' --max-time 10 -X PUT --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
		-u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}

start_s3() {
	local weed port deadline=$((SECONDS + 120))
	weed=$(find_weed) || return
	port=$(free_ports)
	s3_dir=$(mktemp -d)
	export PADDOCK_TEST_S3=http://127.0.0.1:$port
	export AWS_ACCESS_KEY_ID=paddock-test AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true
	# Agents mask this key, and hold back streamed text that may be its start. With a
	# random start, what the tests see of a stream would differ between runs.
	AWS_SECRET_ACCESS_KEY=QQQ$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	export AWS_SECRET_ACCESS_KEY
	unset AWS_SESSION_TOKEN

	# The server takes its administrator's key from the same two variables.
	"$weed" -logtostderr server -dir="$s3_dir" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
		-master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=64 \
		-volume.max=200 -volume.minFreeSpace=0 -volume.preStopSeconds=0 \
		-s3 -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 \
		-master.port=$((port + 2)) -master.port.grpc=$((port + 3)) \
		-volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) \
		-filer.port=$((port + 6)) -filer.port.grpc=$((port + 7)) \
		-filer.localSocket="$s3_dir/filer.sock" -s3.localSocket="$s3_dir/s3.sock" \
		</dev/null >"$s3_dir/log" 2>&1 &
	s3_pid=$!

	until s3_put -H 'Content-Type: text/plain' -d ready "$PADDOCK_TEST_S3/paddock-test/ready"; do
		if ((SECONDS > deadline)) || ! kill -0 "$s3_pid" 2>/dev/null; then
			echo "the S3 server did not start:" >&2
			tail -n 30 "$s3_dir/log" >&2
			stop_s3
			return 1
		fi
		s3_put "$PADDOCK_TEST_S3/paddock-test" || sleep 0.5
	done
}

stop_s3() {
	[ -n "${s3_pid:-}" ] || return 0
	kill -KILL "$s3_pid" 2>/dev/null || true # its data is thrown away, and a clean stop is slow
	wait "$s3_pid" 2>/dev/null || true
	rm -rf "$s3_dir"
	s3_pid=
}

start_s3
