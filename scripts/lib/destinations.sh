# shellcheck shell=bash
# Provides the servers of the other destinations, without the services that their packages would start.

source "$repo/scripts/lib/lake.sh"

need_destinations() {
	need_packages mariadb-server-core mariadb-client-core python3-pymysql
	if ! PATH=$PATH:/usr/sbin command -v nats-server >/dev/null; then
		update_package_lists
		(cd "$scratch" && quietly apt-get download nats-server && dpkg-deb -x nats-server_*.deb nats)
		PATH+=:$scratch/nats/usr/sbin:$scratch/nats/usr/bin
	fi
	PATH+=:/usr/sbin
}
