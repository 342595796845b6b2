#!/bin/sh
# needs.sh WHAT NEED...: exits with 77, which skips a test, unless this machine has each NEED:
# `namespaces`, `cgroup-v1`, or a program.
what=$1
shift
for need; do
  case $need in
    namespaces) unshare -nmpuif --mount-proc true 2>/dev/null || lack="the right to make namespaces" ;;
    cgroup-v1) [ -w /sys/fs/cgroup/memory/cgroup.procs ] || lack="a writable cgroup v1 hierarchy" ;;
    *) command -v "$need" >/dev/null || lack="the program $need" ;;
  esac
  if [ -n "${lack:-}" ]; then
    echo "skipped: this machine cannot host $what: it lacks $lack"
    exit 77
  fi
done
