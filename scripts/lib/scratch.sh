# shellcheck shell=bash
# Makes $scratch, a directory that goes away at exit with all that runs in it.
#
# Servers and brokers are found by their pid files, so it makes no
# difference who started them, or whether that process is still alive.

clean_scratch() {
	local file
	trap '' INT TERM HUP
	for file in "$scratch"/*/data/postmaster.pid; do
		[[ ! -e $file ]] || "$repo/scripts/server" stop "${file%/data/*}" immediate || true
	done
	for file in "$scratch"/*/kafka.pid; do
		[[ ! -e $file ]] || "$repo/scripts/kafka" kill --dir "${file%/*}" || true
	done
	for file in "$scratch"/*/daemon.pid; do
		[[ ! -e $file ]] || kill -KILL "$(<"$file")" 2>/dev/null || true
	done
	rm -rf "$scratch"
}

# It is outside the checkout, which the server's user may be unable to read.
umask 022
scratch=$(realpath "$(mktemp -d -t cdc_decoder.XXXXXX)")
chmod 755 "$scratch"
export CDC_SCRATCH=$scratch

trap clean_scratch EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
