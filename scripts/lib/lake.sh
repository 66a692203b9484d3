# shellcheck shell=bash
# Provides what Parquet and Iceberg need, and Debian lacks, from conda-forge.

source "$repo/scripts/lib/conda.sh"

# Exports DUCKDB for the Makefile.  Returns false without micromamba.
#
# The header is that of an earlier release, since 1.5.1 has no package for it.
need_duckdb() {
	[[ -z ${DUCKDB:-} ]] || return 0
	command -v micromamba >/dev/null || return
	say "Installing DuckDB"
	export DUCKDB=$scratch/duckdb
	conda_create duckdb libduckdb=1.5.1 || die "could not install libduckdb"
	conda_create duckdb_header --no-deps libduckdb-devel=0.10.3 || die "could not install duckdb.h"
	cp "$scratch/duckdb_header/include/duckdb.h" "$DUCKDB/include"
}

# The same, and a store and independent readers in CDC_LAKE_TOOLS.
need_lake() {
	command -v micromamba >/dev/null || return
	need_duckdb
	say "Installing SeaweedFS, pyiceberg and pyarrow"
	export CDC_LAKE_TOOLS=$scratch/lake
	conda_create lake seaweedfs=4.18 pyiceberg=0.11.1 pyarrow || die "could not install them"
}
