# shellcheck shell=bash
# Programs from conda-forge, and the extension on its PostgreSQL.

# conda_create NAME ARGUMENT...: an environment in $scratch/NAME.
conda_create() {
	quietly micromamba create -y -p "$scratch/$1" --override-channels -c conda-forge "${@:2}"
}

# build_on_conda MAJOR [PACKAGE...]: sets PG_CONFIG and CDC_BINDIR.
#
# conda's programs have their prefix built in, so they cannot be staged.  They
# need not be: this installation is our own, and goes away with $scratch.
build_on_conda() {
	local prefix
	prefix=$(mktemp -u "$scratch/conda$1.XXXXXX")

	export CDC_BINDIR=$prefix/bin
	PG_CONFIG=$CDC_BINDIR/pg_config
	say "Installing PostgreSQL $1"
	conda_create "${prefix##*/}" "postgresql=$1" "${@:2}" || return
	# It was configured against a C library old enough to have this header.
	echo '#include <locale.h>' >"$prefix/include/xlocale.h"
	# These builds are also the ones that test compression with zlib alone.
	export LIBDEFLATE=no
	build_extension "pg$1" WERROR=1 && quietly pgxs_make "$repo" "$build" install
}
