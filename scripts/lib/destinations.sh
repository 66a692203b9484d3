# shellcheck shell=bash
# Provides the servers of the other destinations, without the services that their packages would start.

source "$repo/scripts/lib/lake.sh"

# need_unpacked PACKAGE: puts its program of the same name in PATH.
need_unpacked() {
	! command -v "$1" >/dev/null || return 0
	update_package_lists
	(cd "$scratch" && quietly apt-get download "$1" && dpkg-deb -x "$1"_*.deb "$1")
	PATH+=:$scratch/$1/usr/sbin:$scratch/$1/usr/bin
}

need_destinations() {
	# The last two bring PgBouncer's libraries, whose own names differ between releases.
	need_packages mariadb-server-core mariadb-client-core python3-pymysql libevent-dev libc-ares-dev
	PATH+=:/usr/sbin
	need_unpacked nats-server
	need_unpacked pgbouncer
}
