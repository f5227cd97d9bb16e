# The first process of a session's container. It answers each request with a line
# that names the limit that commands have passed, or says ok. It uses only what
# is built into every sh.
#
#   check       does nothing more.
#   keep TAG... first kills every process that has none of these tags.

trap '' HUP INT QUIT TERM USR1 USR2 PIPE ALRM
exec 2>/dev/null

# counted succeeds if the counter $1 is above zero in the control group's file $2.
counted() {
	while read -r name count; do
		[ "$name" = "$1" ] && [ "$count" != 0 ] && return
	done <"/sys/fs/cgroup/$2"
	return 1
}

# tagged succeeds if process $1 has one of the tags in $2.
tagged() {
	while read -r _ _ name tag _; do
		[ "$name" = locks ] && case " $2 " in *" $tag "*) return ;; esac
	done <"/proc/$1/limits"
	return 1
}

# kill_others kills the processes with none of the tags in $1, and fails if one was still alive.
kill_others() {
	alive=
	[ -n "$1" ] || kill -s KILL -- -1
	for pid in /proc/[0-9]*; do
		pid=${pid#/proc/}
		[ "$pid" = 1 ] || { [ -n "$1" ] && tagged "$pid" "$1"; } && continue
		kill -s KILL "$pid" && read -r stat <"/proc/$pid/stat" &&
			case ${stat##*) } in Z*) ;; *) alive=yes ;; esac
	done
	[ -z "$alive" ]
}

# report_limit prints the limit that was passed, and fails if none was. It tries
# the files of both versions of control groups.
report_limit() {
	if counted max pids.events || counted max pids/pids.events; then
		echo processes
	else
		{ counted oom_kill memory.events || counted oom_kill memory/memory.oom_control; } && echo memory
	fi
}

trap 'report_limit; exit 0' EXIT # a shell that cannot fork exits
echo ok
while read -r request tags; do
	[ "$request" = check ] || until kill_others "$tags"; do :; done
	report_limit && continue
	(:) || exit # while a shell waits for a child, it reaps the orphans too
	echo ok
done
