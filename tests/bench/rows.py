"""What `make bench` compares, and the target for each row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    """Where the ranks are."""

    title: str
    ranks: int = 2
    tcp: bool = False


SAME_HOST = Setting("Same host")
CROWDED = Setting("8 ranks on 2 cores", ranks=8)
STARTING = Setting("4 ranks", ranks=4)
TCP = Setting("UCX over TCP, loopback, two agents", tcp=True)


@dataclass(frozen=True)
class Row:
    """One comparison. `target` is the least speed-up over the fastest of `peers`."""

    setting: Setting
    name: str
    title: str
    peers: tuple[str, ...]
    target: float


ROWS = (
    Row(SAME_HOST, "request_reply", "8 B request and reply", ("mpi",), 1.4),
    Row(SAME_HOST, "flood", "flood of 8 B messages, each", ("mpi",), 5),
    Row(SAME_HOST, "barrier", "barrier", ("mpi",), 1.7),
    Row(SAME_HOST, "put_flush", "8 B put and flush", ("mpi",), 10),
    Row(SAME_HOST, "put_4m", "4 MiB put", ("floor",), 0.95),
    Row(SAME_HOST, "fetch_add", "fetch-and-add", ("mpi", "armci"), 8),
    Row(CROWDED, "barrier", "barrier", ("mpi",), 2),
    Row(STARTING, "start_end", "start and end", ("mpi",), 2),
    Row(TCP, "request_reply", "8 B request and reply", ("mpi", "ucx"), 1 / 1.15),
    Row(TCP, "flood", "flood of 8 B messages, each", ("mpi",), 30),
    Row(TCP, "put_4m", "4 MiB put and flush", ("mpi", "ucx"), 0.8),
    Row(TCP, "fetch_add_busy", "fetch-and-add while the target computes", ("mpi",), 1000),
)

# The most of a core that a rank may use while it waits.
IDLE_SHARE = 0.01
