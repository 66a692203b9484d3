# shellcheck shell=bash
# What it takes to run pytest.

source "$repo/scripts/lib/destinations.sh"

# Most tests spend their time waiting. Each process has a broker of its own.
pytest=(/usr/bin/python3 -m pytest --verbose --color=no --numprocesses=4 --dist=loadfile)

need_test_packages() {
	need_packages kcat python3-pytest python3-psycopg python3-confluent-kafka python3-cryptography \
		python3-pytest-xdist python3-prometheus-client python3-botocore openssl
	need_destinations
}
