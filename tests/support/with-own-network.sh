#!/bin/sh
# Runs a command in a network namespace that has only loopback, where it may capture and filter
# packets. Exits with 77, which skips a test, if it cannot make one.
export PATH="$PATH:/usr/sbin:/sbin"
flags="--net --mount"
[ "$(id -u)" = 0 ] || flags="$flags --map-root-user"
# shellcheck disable=SC2086 # The flags are words.
if ! unshare $flags nft add table ip probe; then
  echo "skipped: this machine cannot make a network namespace with nftables"
  exit 77
fi
# UCX finds its devices in /sys, which shows the network of whoever has mounted it.
# shellcheck disable=SC2086
exec unshare $flags sh -c 'mount -t sysfs sysfs /sys && ip link set lo up && exec "$@"' sh "$@"
