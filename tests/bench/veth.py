"""A veth pair inside one network namespace, so that every launcher works as it does on loopback."""

import subprocess
from pathlib import Path

DEVICE, ADDRESS = "veth0", "10.9.0.1"


def make_veth() -> None:
    """Packets from ADDRESS to itself then leave by one end and arrive at the other."""
    subprocess.run(["ip", "-batch", "-"], check=True, text=True, input=f"""
        link add {DEVICE} mtu 1500 type veth peer name far mtu 1500 address 02:00:00:00:00:01
        address add {ADDRESS}/24 dev {DEVICE}
        link set {DEVICE} up
        link set far up
        neighbour add {ADDRESS} lladdr 02:00:00:00:00:01 dev {DEVICE}
        route add {ADDRESS} dev {DEVICE} table 100
        rule add preference 10 iif lo to {ADDRESS} lookup 100
        rule add preference 20 lookup local
        rule delete preference 0""")
    for device in ("all", "far"):
        Path(f"/proc/sys/net/ipv4/conf/{device}/accept_local").write_text("1")
        Path(f"/proc/sys/net/ipv4/conf/{device}/rp_filter").write_text("0")


def bytes_carried() -> int:
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.split()[0] == "far:")
