#!/bin/bash
# Boots the image localhost/systemd:1 with systemd as its PID 1, and runs COMMAND beside it, in a
# network namespace that the two share and that has only loopback. COMMAND finds the machine's files
# in $MACHINE_ROOT, and enters it with `runc exec $MACHINE`.
# Usage (root): with-images.sh with-systemd.sh COMMAND...
set -eu
"$(dirname "$0")/needs.sh" systemd namespaces cgroup-v1 runc
if [ -z "${OWN_NETWORK:-}" ]; then OWN_NETWORK=1 exec unshare -n "$0" "$@"; fi
ip link set lo up

bundle=$(mktemp -d)
container=$(buildah from --pull-never localhost/systemd:1)
export MACHINE=systemd-test-$$ MACHINE_ROOT
trap 'runc delete -f "$MACHINE"; buildah rm "$container" >/dev/null; rm -rf "$bundle"' EXIT
MACHINE_ROOT=$(buildah mount "$container")

# What systemd needs to give a unit a user, mounts and credentials of its own. /proc/sys and /sys are
# read-only, so the boot changes no setting of the real machine.
# Credentials reach a unit through shared mounts, which systemd does not set up in a container.
capabilities=$(printf '"CAP_%s",' CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD SETGID SETPCAP SETUID \
  SYS_ADMIN SYS_CHROOT)
capabilities="[${capabilities%,}]"
cat >"$bundle/config.json" <<X
{"ociVersion": "1.0.2", "hostname": "machine", "root": {"path": "$MACHINE_ROOT"},
 "process": {"args": ["sh", "-c", "mount --make-rshared / && exec /lib/systemd/systemd"],
   "cwd": "/", "user": {"uid": 0, "gid": 0},
   "env": ["container=runc", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"],
   "capabilities": {"bounding": $capabilities, "effective": $capabilities, "permitted": $capabilities}},
 "mounts": [
   {"destination": "/proc", "type": "proc", "source": "proc"},
   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
   {"destination": "/dev/pts", "type": "devpts", "source": "devpts", "options": ["newinstance"]},
   {"destination": "/run", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
   {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
   {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup"}],
 "linux": {"readonlyPaths": ["/proc/sys", "/proc/sysrq-trigger"],
   "namespaces": [{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "uts"}, {"type": "cgroup"}]}}
X
runc run --detach --bundle "$bundle" "$MACHINE" </dev/null
"$@"
