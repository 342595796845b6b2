"""The same as with_farside.py. Each line that it prints is a variant, and the fastest counts."""

import sys

import mpi4py
import numpy as np

from timing import TASKS, TILE, TILES, check_product, report, tiles_of

# By default it asks for MPI_THREAD_MULTIPLE, which is slower, and has no windows over TCP.
mpi4py.rc.thread_level = "single"
from mpi4py import MPI  # noqa: E402

world = MPI.COMM_WORLD
NAME = sys.argv[1]
windows = []


def measure(batch, by_all=False, share=1):
    report(NAME, world.rank, world.bcast,
           batch if by_all or world.rank == 0 else lambda turns: None, share)


def allocate(shape, dtype):
    unit = np.dtype(dtype).itemsize
    hints = MPI.Info.Create()
    hints.update(accumulate_ops="same_op", acc_single_intrinsic=str(shape == 1).lower())
    window = MPI.Win.Allocate(int(np.prod(shape)) * unit, unit, hints, world)
    own = np.frombuffer(window.tomemory(), dtype).reshape(shape)
    own[...] = 0
    window.Lock_all(MPI.MODE_NOCHECK)
    world.Barrier()
    windows.append(window)
    return window, own


def ways_to_pass(array, kind):
    """mpi4py takes an array's type from its buffer, or from a list. A bytearray is quicker to
    ask."""
    return array, [array, kind], [bytearray(array), array.size, kind]


def py_put():
    window, _ = allocate(1, np.int64)
    for word in ways_to_pass(np.ones(1, np.int64), MPI.INT64_T):
        def batch(turns):
            for _ in range(turns):
                window.Put(word, 1)
                window.Flush(1)
        measure(batch)


def py_get():
    window, _ = allocate(1, np.int64)
    for word in ways_to_pass(np.ones(1, np.int64), MPI.INT64_T):
        def batch(turns):
            for _ in range(turns):
                window.Get(word, 1)
                window.Flush_local(1)
        measure(batch)


def py_fetch_add():
    window, _ = allocate(1, np.int64)
    for one, earlier in zip(*(ways_to_pass(np.ones(1, np.int64), MPI.INT64_T) for _ in range(2))):
        def batch(turns):
            for _ in range(turns):
                window.Fetch_and_op(one, earlier, 1)
                window.Flush_local(1)
        measure(batch)


def py_get_256():
    window, own = allocate((512, 512), float)
    own[...] = 1
    world.Barrier()
    patch = np.zeros((256, 256))
    local, target = [patch, MPI.DOUBLE], (0, 1, MPI.DOUBLE.Create_vector(256, 256, 512).Commit())

    def batch(turns):
        for _ in range(turns):
            window.Get(local, 1, target)
            window.Flush_local(1)
        assert patch[-1, -1] == 1
    measure(batch)


def py_all_reduce(count=1):
    for values, total in zip(*(ways_to_pass(np.ones(count), MPI.DOUBLE) for _ in range(2))):
        def batch(turns):
            for _ in range(turns):
                world.Allreduce(values, total)
        measure(batch, by_all=True)


def py_all_reduce_1m():
    py_all_reduce(1 << 17)


def py_tasks(kernel=np.add):
    half, cells = TILES * TILES // 2, TILE * TILE
    (left, own_left), (right, own_right), (product, own_product) = (
        allocate((half, TILE, TILE), float) for _ in range(3))
    own = slice(world.rank * half, (world.rank + 1) * half)
    own_left[...], own_right[...] = tiles_of(1)[own], tiles_of(2)[own]
    counter, own_counter = allocate(1, np.int64)
    first, second, result = np.zeros((3, TILE, TILE))
    to_first, to_second, from_result = ([each, MPI.DOUBLE] for each in (first, second, result))
    number = bytearray(8)
    one, taken = [np.ones(1, np.int64), MPI.INT64_T], [number, MPI.INT64_T]
    taken_number = memoryview(number).cast("q")
    rounds = 0

    def batch(turns):
        nonlocal rounds
        for _ in range(turns):
            while True:
                counter.Fetch_and_op(one, taken, 0)
                counter.Flush_local(0)
                if (task := taken_number[0]) >= TASKS:
                    break
                tile, inner = divmod(task, TILES)
                row, column = divmod(tile, TILES)
                left_owner, at = divmod(row * TILES + inner, half)
                left.Get(to_first, left_owner, at * cells)
                right_owner, at = divmod(inner * TILES + column, half)
                right.Get(to_second, right_owner, at * cells)
                left.Flush_local(left_owner)
                right.Flush_local(right_owner)
                kernel(first, second, result)
                owner, at = divmod(tile, half)
                product.Accumulate(from_result, owner, at * cells)
                product.Flush_local(owner)
            product.Flush_all()
            world.Barrier()
            own_counter[0] = 0
            counter.Sync()
            world.Barrier()
            rounds += 1
    measure(batch, by_all=True, share=TASKS)
    product.Sync()
    check_product(own_product, own.start, rounds, kernel)


def py_product():
    py_tasks(np.dot)


globals()[NAME]()
for each in windows:
    each.Unlock_all()
    each.Free()
