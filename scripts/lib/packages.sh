# shellcheck shell=bash
# Installs the Debian or Ubuntu packages that are missing, and changes nothing else.

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

# A mirror that is down matters only if a package has to come from it, and then
# the installation says so.
update_package_lists() {
	[[ -v package_lists_updated ]] || quietly as_root apt-get update || true
	package_lists_updated=1
}

# need_packages PACKAGE[=VERSION]...
need_packages() {
	local package missing=()
	local install=(apt-get install -y --no-install-recommends --no-upgrade --no-remove)

	if ! command -v apt-get >/dev/null; then
		say "Not Debian or Ubuntu: assuming the equivalents of $*"
		return
	fi
	for package; do
		is_installed "${package%=*}" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	say "Installing ${missing[*]}"
	update_package_lists
	if [[ ! -v CDC_MAY_UPGRADE ]] &&
		grep -E '^Inst postgresql-[0-9]+ \[' <("${install[@]}" --simulate "${missing[@]}") >&2; then
		die "that would upgrade and restart a PostgreSQL server: install the packages yourself"
	fi
	quietly as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		"${install[@]}" "${missing[@]}"
}

# need_server_headers MAJOR
#
# A module built with a later minor release's headers may not load, so those of
# the installed server are taken for as long as the archive has them.
need_server_headers() {
	local package=postgresql-server-dev-$1 version

	if is_installed "postgresql-$1" && ! is_installed "$package"; then
		update_package_lists
		version=$(dpkg-query -W -f '${Version}' "postgresql-$1")
		if grep -qF " $version " <(apt-cache madison "$package"); then
			package+="=$version"
		fi
	fi
	need_packages "$package" libkrb5-dev
}

# Installs the distribution's PostgreSQL server, without the cluster that its
# package would create and start.  The argument is the oldest version that will do.
install_postgres_server() {
	local major status=0
	local setting=/etc/postgresql-common/createcluster.d/cdc_decoder.conf

	command -v apt-get >/dev/null || die "found no PostgreSQL $1 or later: set PG_CONFIG"
	update_package_lists
	major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
	((${major:-0} >= $1)) ||
		die "this distribution has no PostgreSQL $1 or later: install one, and set PG_CONFIG"

	as_root install -D -m 644 /dev/stdin "$setting" <<<'create_main_cluster = off'
	(need_packages "postgresql-$major") || status=$?
	as_root rm "$setting"
	return "$status"
}
