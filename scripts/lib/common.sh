# shellcheck shell=bash
# What every script starts with: strict mode, the checkout's path, messages.

set -euo pipefail

# shellcheck disable=SC2034 # not every script needs it
repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export PYTHONDONTWRITEBYTECODE=1

say() {
	printf '==> %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# Prints the script's first comment, which is its manual, and fails.
usage() {
	sed -n '2,/^$/s/^# \?//p' "$0" >&2
	exit 2
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output status=0
	output=$("$@" 2>&1) || status=$?
	((status == 0)) || printf '%s\n' "$output" >&2
	return "$status"
}

# Prints a TCP port that is not in use.  It lies below the range that the
# kernel gives to outgoing connections, so it stays free during a restart.
# Within one scratch directory none is given twice, since its first owner may be down.
free_port() {
	local port
	while :; do
		port=$((20000 + RANDOM % 12000))
		! grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6 || continue
		[[ -d ${CDC_SCRATCH:-} ]] || break
		# Of two that try at once, only one makes it.
		! mkdir "$CDC_SCRATCH/port.$port" 2>/dev/null || break
		[[ -d $CDC_SCRATCH/port.$port ]] || die "cannot write to $CDC_SCRATCH"
	done
	echo "$port"
}
