# shellcheck shell=bash
# Runs pg_regress from $build, on a new server of the PostgreSQL in CDC_BINDIR.
#
# Unless CDC_BROKERS is set, the Makefile brings an embedded broker.

regress() {
	local dir status=0

	dir=$(mktemp -d "$scratch/server.XXXXXX")
	rm -f "$build/regression.diffs"
	"$repo/scripts/server" create "$dir" || return
	"$repo/scripts/server" start "$dir" || return
	PGHOST=$dir PGPORT=$(<"$dir/port") PGUSER=postgres \
		pgxs_make "$repo" "$build" --silent installcheck || status=$?
	cp "$dir/log" "$build/server.log"
	"$repo/scripts/server" stop "$dir" || status=$?

	if ((status != 0)); then
		[[ ! -e $build/regression.diffs ]] || cat "$build/regression.diffs"
		say "The server's log is $build/server.log"
	fi
	return "$status"
}
