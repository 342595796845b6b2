#!/bin/bash
# Runs COMMAND in an emulated machine with 2 GiB, no way out, and two Soft-RoCE devices: rxe0 and rxe1,
# on the two ends of a veth pair. Debian 12's driver works only in the first network namespace, so both
# are there. The machine sees /usr, /etc, the source and BUILD_FOLDER at their own paths.
# Usage: BUILD_FOLDER=... with-soft-roce.sh COMMAND...
set -euo pipefail
export PATH=$PATH:/usr/sbin
here=$(dirname "$(realpath "$0")")
"$here/needs.sh" Soft-RoCE qemu-system-x86_64 busybox cpio modprobe rdma
kernel=$BUILD_FOLDER/tools/kernel
if [ ! -d "$kernel/boot" ]; then
  echo "skipped: install.sh has not unpacked a kernel in $kernel"
  exit 77
fi
version=$(ls "$kernel/lib/modules")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root"/{boot,proc,sys,dev,tmp,usr,etc}
for name in bin sbin lib lib64; do ln -s usr/$name "$root/$name"; done
mapfile -t modules < <(
  modprobe -d "$kernel" -S "$version" -a --show-depends virtio_pci 9pnet_virtio 9p crc32_generic veth rdma_rxe |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}')
cp "$(command -v busybox)" "${modules[@]}" "$root/boot/"

exports=()
{
  echo '#!/boot/busybox sh'
  echo 'set -e; b=/boot/busybox'
  for module in "${modules[@]}"; do echo "\$b insmod /boot/${module##*/}"; done
  for folder in /usr /etc "${here%/tests/clusters}" "$BUILD_FOLDER"; do
    tag=folder${#exports[@]}
    exports+=(-virtfs "local,path=$folder,mount_tag=$tag,security_model=none,multidevs=remap,readonly=on")
    echo "\$b mkdir -p '$folder'; \$b mount -t 9p -o trans=virtio,msize=512000,cache=loose $tag '$folder'"
  done
  echo 'exec /bin/bash /boot/command'
} >"$root/init"
chmod +x "$root/init"
{
  declare -p BUILD_FOLDER PYTHONPATH RDMA_TESTS 2>/dev/null || true
  cat <<'SETUP'
export PATH=/usr/sbin:/usr/bin HOME=/tmp
# With its check of a datagram's destination, UCX makes no connection over these devices.
export UCX_UD_VERBS_ETH_DGID_CHECK=n
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mkdir /dev/shm; ln -s /proc/self/fd /dev/fd
ulimit -l unlimited; hostname localhost
ip link set lo up; ip link add eth0 type veth peer name eth1
# Like a RoCE fabric it must lose and reorder nothing: the driver's retries can complete a read that
# has brought no data. So one CPU's queue takes all packets, and has room for the longest transfer.
echo 200000 >/proc/sys/net/core/netdev_max_backlog
for end in 0 1; do
  for queue in /sys/class/net/eth$end/queues/rx-*; do echo 1 >"$queue/rps_cpus"; done
  echo 1 >/proc/sys/net/ipv4/conf/eth$end/accept_local
  echo 1 >/proc/sys/net/ipv6/conf/eth$end/disable_ipv6
  ip address add 10.99.0.$((end + 1))/24 dev eth$end; ip link set eth$end up
done
for end in 0 1; do rdma link add rxe$end type rxe netdev eth$end; done
SETUP
  printf 'cd %q && %s </dev/null\n' "$PWD" "$(printf '%q ' "$@")"
  # shellcheck disable=SC2016 # It is for the machine's shell.
  echo 'echo "exit code $?"; /boot/busybox poweroff -f'
} >"$root/boot/command"

(cd "$root" && find . | cpio -o -H newc --quiet) >"$work/initrd"
qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2G -nic none -display none -monitor none -serial stdio \
  -no-reboot "${exports[@]}" -kernel "$kernel/boot/vmlinuz-$version" -initrd "$work/initrd" \
  -append 'console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off' </dev/null | sed -u 's/\r//g' | tee "$work/log"
exit "$(awk '/^exit code / {code = $3} END {print code == "" ? 125 : code}' "$work/log")"
