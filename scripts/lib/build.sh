# shellcheck shell=bash
# Builds the extension out of tree, and installs it into a private copy of PostgreSQL.

source "$repo/scripts/lib/packages.sh"
source "$repo/scripts/lib/scratch.sh"

oldest_major=15
cc=${CC:-gcc}

# Nothing in the caller's environment may lead a test to a server or a broker
# that is not ours, or change what make does.
for variable in "${!PG@}" CDC_BROKERS MAKEFLAGS MAKELEVEL MFLAGS; do
	[[ $variable == PG_CONFIG ]] || unset "$variable"
done

newest_installed_major() {
	local server
	for server in /usr/lib/postgresql/*/bin/postgres; do
		[[ ! -x $server ]] || cut -d/ -f5 <<<"$server"
	done | sort -n | tail -n 1
}

# Installs what a build needs, and sets PG_CONFIG unless the caller has.
prepare_toolchain() {
	local major packages=(gcc make libc6-dev pkg-config librdkafka-dev libssl-dev zlib1g-dev
		libdeflate-dev libmariadb-dev libnats-dev libcurl4-openssl-dev libjansson-dev libavro-dev)

	if [[ -z ${PG_CONFIG:-} ]]; then
		major=$(newest_installed_major)
		if ((${major:-0} < oldest_major)); then
			install_postgres_server "$oldest_major"
			major=$(newest_installed_major)
		fi
		need_server_headers "$major"
		PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
	fi
	need_packages "${packages[@]}"
	command -v "$PG_CONFIG" >/dev/null || die "PG_CONFIG is \"$PG_CONFIG\", which is not a program"
}

major_version() {
	"$PG_CONFIG" --version | grep -oE '[0-9]+' | head -n 1
}

# Prints the server's CFLAGS, less the warnings that only a newer compiler knows.
usable_cflags() {
	local flag flags

	read -ra flags < <("$PG_CONFIG" --cflags)
	for flag in "${flags[@]}"; do
		if [[ $flag != -W* ]] || "$cc" "$flag" -fsyntax-only -x c /dev/null 2>/dev/null; then
			printf '%s ' "$flag"
		fi
	done
}

# pgxs_make SOURCE_DIR BUILD_DIR [ARGUMENT...]
#
# PGXS names the compilers that built the server, which may not be here, and
# conda-forge's copy does not set VPATH by itself.
pgxs_make() {
	mkdir -p "$2"
	make --no-print-directory -C "$2" -f "$1/Makefile" VPATH="$1" \
		PG_CONFIG="$PG_CONFIG" CC="$cc" CFLAGS="$(usable_cflags) ${COPT:-}" with_llvm=no "${@:3}"
}

# compile SOURCE_DIR BUILD_DIR [ARGUMENT...]
#
# Everything is remade: VPATH would otherwise pick up the objects of an in-tree
# build, which may be for another version of the server.
compile() {
	quietly pgxs_make "$1" "$2" --always-make -j "$(nproc)" "${@:3}"
}

# Copies PostgreSQL to $stage.  The server finds its libraries and extensions
# relative to its own real path, so programs are copied and the rest is linked.
stage_postgres() {
	local bindir dir

	stage=$(mktemp -d "$scratch/postgres.XXXXXX")
	bindir=$("$PG_CONFIG" --bindir)
	mkdir -p "$stage$bindir"
	cp -RL "$bindir/." "$stage$bindir"
	for dir in "$("$PG_CONFIG" --pkglibdir)" "$("$PG_CONFIG" --sharedir)"; do
		mkdir -p "$stage$dir"
		cp -Rs "$dir/." "$stage$dir"
	done
	export CDC_BINDIR=$stage$bindir
	[[ $("$CDC_BINDIR/pg_config" --pkglibdir) == "$stage"/* ]] ||
		die "a copy of the PostgreSQL in $bindir does not work; for conda's, use scripts/versions"
}

# stage_module SOURCE_DIR BUILD_DIR
#
# Installing straight into $stage could write through a link to the original.
stage_module() {
	local files
	files=$(mktemp -d "$scratch/install.XXXXXX")
	quietly pgxs_make "$1" "$2" install DESTDIR="$files"
	cp -R --remove-destination "$files/." "$stage"
	chmod -R a+rX "$stage"
}

# build_extension NAME [MAKE_ARGUMENT...]
#
# Builds in $build, which is build/NAME, and exports CDC_EMBEDDED_BROKER.
build_extension() {
	build=$repo/build/$1
	export CDC_EMBEDDED_BROKER=$build/embedded_broker
	say "Building for $("$PG_CONFIG" --version)"
	compile "$repo" "$build" all embedded_broker "${@:2}"
}

# build_and_stage NAME: leaves a PostgreSQL with the extension in CDC_BINDIR.
build_and_stage() {
	build_extension "$1"
	stage_postgres
	stage_module "$repo" "$build"
}
