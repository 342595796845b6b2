"""What `make bench` compares, and the target for each row."""

from collections.abc import Iterator
from dataclasses import dataclass

import veth


@dataclass(frozen=True)
class Setting:
    """Where the ranks are."""

    title: str
    ranks: int = 2
    tcp: bool = False
    disturbed: bool = False
    device: str = "lo"
    address: str = "127.0.0.1"
    encrypted: bool = True


SAME_HOST = Setting("Same host")
CROWDED = Setting("8 ranks on 2 cores", ranks=8)
DISTURBED = Setting("Another process computes on one core", disturbed=True)
STARTING = Setting("4 ranks", ranks=4)
STARTING_MANY = Setting("256 ranks", ranks=256)
TCP = Setting("TCP on loopback, two agents", tcp=True)
VETH = Setting("TCP on a veth pair with an MTU of 1,500 bytes", tcp=True, device=veth.DEVICE,
               address=veth.ADDRESS)


@dataclass(frozen=True)
class Row:
    """One comparison. `target` is the least speed-up over the fastest of `peers` or, if the row
    is `bound_by_floor`, the most times the floor's time.

    Farside does the work `through` these interfaces or programs too, beside its own if `native`.
    All have the same target. Between hosts each also runs without encryption, for `plain_target`.
    """

    setting: Setting
    name: str
    title: str
    peers: tuple[str, ...]
    target: float
    through: tuple[str, ...] = ()
    bound_by_floor: bool = False
    native: bool = True
    plain_target: float = 0


GASNETEX = ("gasnetex",)
GASNET = ("gasnet",) + GASNETEX
ARMCI = ("armci",)
BOTH = GASNET + ARMCI
GA = ("global_arrays",)
WHOLE = ("whole",)
PYTHON = ("python",)
PYTHON_TASKS = {"py_tasks": "Python task: counter, two gets, a sum and an accumulate of 16x16",
                "py_product": "Python task with a matrix product in place of the sum"}
PROGRAMS = {"updates": "program: each rank makes 1,024 random updates of a table",
            "heat": "program: a step of `heat` on 256x256 doubles",
            "transpose": "program: transpose 1024x1024 doubles"}
GA_TITLE = "Global Arrays task: counter, two gets and an accumulate of "


def between_hosts(setting: Setting) -> Iterator[Row]:
    def row(name: str, title: str, peers: tuple[str, ...], targets: tuple[float, float],
            through: tuple[str, ...] = ()) -> Row:
        return Row(setting, name, title, peers, targets[0], through,
                   native=through not in (GA, WHOLE, PYTHON), plain_target=targets[1])

    yield row("request_reply", "8 B request and reply", ("mpi", "ucx"), (1.1, 1.2), GASNET)
    yield row("flood", "flood of 8 B messages, each", ("mpi",), (90, 100), GASNET)
    yield row("put_flush", "8 B put and flush", ("mpi",), (1, 1), BOTH)
    yield row("put_4m", "4 MiB put and flush", ("mpi", "ucx"), (0.6, 1), BOTH)
    yield row("fetch_add_busy", "fetch-and-add while the target computes", ("mpi",), (1, 1))
    yield row("accumulate_256", "accumulate 256x256, and flush", ARMCI, (0.9, 1.2), ARMCI)
    yield row("get_256", "get 256x256", ARMCI, (1.3, 1.8), ARMCI)
    yield row("accumulate_24b", "flood of 24 B accumulates, each", ARMCI, (15, 18))
    yield row("ga_tasks_16", GA_TITLE + "16x16", GA, (2.2, 2.4), GA)
    for program in PROGRAMS.items():
        yield row(*program, WHOLE, (1, 1.1), WHOLE)
    for program in PYTHON_TASKS.items():
        yield row(*program, PYTHON, (1, 1), PYTHON)


ROWS = (
    Row(SAME_HOST, "request_reply", "8 B request and reply", ("mpi",), 1.4, GASNET),
    Row(SAME_HOST, "flood", "flood of 8 B messages, each", ("mpi",), 5, GASNET),
    Row(SAME_HOST, "barrier", "barrier", ("mpi",), 1.7, BOTH),
    Row(SAME_HOST, "put_flush", "8 B put and flush", ("mpi",), 10, BOTH),
    Row(SAME_HOST, "put_4m", "4 MiB put", ("mpi",), 1.05, BOTH, bound_by_floor=True),
    Row(SAME_HOST, "fetch_add", "fetch-and-add", ("mpi", "armci"), 8, ARMCI + GASNETEX),
    Row(SAME_HOST, "accumulate_256", "accumulate 256x256 doubles, and flush", ("armci",), 1.1,
        ARMCI, bound_by_floor=True),
    Row(SAME_HOST, "accumulate_16", "accumulate 16x16, and flush", ("armci",), 12, ARMCI),
    Row(SAME_HOST, "get_256", "get 256x256", ("armci",), 1.1, ARMCI, bound_by_floor=True),
    Row(SAME_HOST, "get_16", "get 16x16", ("armci",), 10, ARMCI + GASNETEX),
    Row(SAME_HOST, "lock_unlock", "remote lock and unlock", ("armci",), 30, ARMCI),
    Row(SAME_HOST, "allocate_free", "allocate and free 1 MiB", ("armci",), 3, ARMCI),
    Row(SAME_HOST, "tagged", "tagged 8 B round trip", ("mpi",), 1.2),
    Row(SAME_HOST, "all_reduce", "all-reduce 8 B", ("mpi",), 1.5, ARMCI),
    Row(SAME_HOST, "all_reduce_1m", "all-reduce 1 MiB", ("mpi",), 1),
    Row(SAME_HOST, "broadcast_1m", "broadcast 1 MiB", ("mpi",), 1),
    Row(SAME_HOST, "ga_tasks_16", GA_TITLE + "16x16", GA, 3, GA, native=False),
    Row(SAME_HOST, "ga_tasks_32", GA_TITLE + "32x32", GA, 3, GA, native=False),
    *(Row(SAME_HOST, *program, WHOLE, 1, WHOLE, native=False) for program in PROGRAMS.items()),
    *(Row(SAME_HOST, name, title, PYTHON, target, PYTHON, native=False) for name, title, target in (
        ("py_put", "Python: 8 B put and flush", 3), ("py_get", "Python: 8 B get", 3),
        ("py_fetch_add", "Python: fetch-and-add", 3), ("py_get_256", "Python: get 256x256", 1.5),
        ("py_all_reduce", "Python: all-reduce 8 B", 1),
        ("py_all_reduce_1m", "Python: all-reduce 1 MiB", 1),
        *((*program, 2) for program in PYTHON_TASKS.items()))),
    Row(CROWDED, "barrier", "barrier", ("mpi",), 2, BOTH),
    Row(CROWDED, "lock_contended", "every rank locks and unlocks one mutex", ("armci",), 1),
    Row(DISTURBED, "request_reply", "8 B request and reply", ("mpi",), 1),
    Row(STARTING, "start_end", "start, 10 barriers and end", WHOLE, 2, WHOLE, native=False),
    Row(STARTING_MANY, "start_end", "start, 10 barriers and end", WHOLE, 5, WHOLE, native=False),
    *between_hosts(TCP),
    *between_hosts(VETH),
)

# The most of a core that a rank may use while it waits.
IDLE_SHARE = 0.01


def format_time(nanoseconds: float | None) -> str:
    if nanoseconds is None:
        return ""
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds:.3g} ns"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 10 else 0}f}"
