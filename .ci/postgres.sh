# shellcheck shell=sh
# Source this file to start a private PostgreSQL on loopback for the tests.
# It exports PADDOCK_TEST_POSTGRES and PADDOCK_TEST_PG_BIN; stop_postgres stops it.

postgres_bin() {
	find /usr/lib/postgresql -name pg_ctl 2>/dev/null | sort -V | tail -n 1 | sed 's|/pg_ctl$||'
}

# PostgreSQL refuses to run as root.
as_postgres() {
	if [ "$(id -u)" = 0 ]; then
		(cd / && runuser -u postgres -- "$@")
	else
		"$@"
	fi
}

stop_postgres() {
	[ -n "${postgres_dir:-}" ] || return 0
	as_postgres "$PADDOCK_TEST_PG_BIN/pg_ctl" stop -s -m immediate -D "$postgres_dir/data" || true
	rm -rf "$postgres_dir"
	unset postgres_dir PADDOCK_TEST_POSTGRES
}

start_postgres() {
	if [ -z "$(postgres_bin)" ]; then
		apt-get update -qq || return
		DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends postgresql >/dev/null || return
	fi
	PADDOCK_TEST_PG_BIN=$(postgres_bin)
	postgres_dir=$(mktemp -d /tmp/paddock-postgres.XXXXXX) || return
	# The start is fixed for the same reason as in s3.sh.
	postgres_password=QQQ$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
	echo "$postgres_password" >"$postgres_dir/password"
	[ "$(id -u)" != 0 ] || chown -R postgres "$postgres_dir" || return
	as_postgres "$PADDOCK_TEST_PG_BIN/initdb" -D "$postgres_dir/data" -U paddock --pwfile "$postgres_dir/password" \
		-A scram-sha-256 -E UTF8 --no-locale --no-sync >/dev/null || return

	# Only binding a port shows that it is free.
	for _ in 1 2 3 4 5; do
		postgres_port=$((20000 + $(od -An -N2 -tu2 /dev/urandom) % 10000))
		if as_postgres "$PADDOCK_TEST_PG_BIN/pg_ctl" start -s -w -D "$postgres_dir/data" -l "$postgres_dir/log" \
			-o "-h 127.0.0.1 -p $postgres_port -k '' -c max_connections=400"; then
			PADDOCK_TEST_POSTGRES="postgres://paddock:$postgres_password@127.0.0.1:$postgres_port/postgres?sslmode=disable"
			export PADDOCK_TEST_POSTGRES PADDOCK_TEST_PG_BIN
			return 0
		fi
	done
	cat "$postgres_dir/log" >&2
	stop_postgres
	return 1
}

start_postgres
