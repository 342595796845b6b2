"""The Python rows on two ranks: with_farside.py NAME"""

import sys

import numpy as np

import farside
from timing import TASKS, TILE, TILES, check_product, report, tiles_of

job = farside.join()
NAME = sys.argv[1]


def measure(batch, by_all=False, share=1):
    report(NAME, job.rank, job.broadcast_object,
           batch if by_all or job.rank == 0 else lambda turns: None, share)


def py_put():
    part = job.allocate(1, np.int64)[1]

    def batch(turns):
        for turn in range(turns):
            part[0] = turn
            job.flush(1)
    measure(batch)


def py_get():
    part = job.allocate(1, np.int64)[1]

    def batch(turns):
        for _ in range(turns):
            part[0]
    measure(batch)


def py_fetch_add():
    part = job.allocate(1, np.int64)[1]

    def batch(turns):
        for _ in range(turns):
            part.fetch_add(0, 1)
    measure(batch)


def py_get_256():
    matrix = job.allocate_array((1024, 512), blocks="rows")
    matrix.fill(1)
    patch, corner = np.zeros((256, 256)), np.s_[512:768, :256]

    def batch(turns):
        for _ in range(turns):
            matrix.get(corner, patch)
        assert patch[-1, -1] == 1
    measure(batch)


def py_all_reduce(count=1):
    values, total = np.ones(count), np.zeros(count)

    def batch(turns):
        for _ in range(turns):
            job.all_reduce(values, "sum", total)
        assert total[-1] == 2
    measure(batch, by_all=True)


def py_all_reduce_1m():
    py_all_reduce(1 << 17)


def py_tasks(kernel=np.add):
    left, right, product = (job.allocate_array((TILES * TILES, TILE, TILE), blocks="rows")
                            for _ in range(3))
    left.local, right.local = tiles_of(1)[left.block], tiles_of(2)[right.block]
    counter = job.allocate_counter()
    first, second, result = np.zeros((3, TILE, TILE))
    rounds = 0

    def batch(turns):
        nonlocal rounds
        for _ in range(turns):
            for task in counter.range(TASKS):
                tile, inner = divmod(task, TILES)
                row, column = divmod(tile, TILES)
                left.get(row * TILES + inner, first)
                right.get(inner * TILES + column, second)
                product.accumulate(tile, kernel(first, second, result))
            counter.reset()
            rounds += 1
    measure(batch, by_all=True, share=TASKS)
    check_product(product.local, product.block[0].start, rounds, kernel)


def py_product():
    py_tasks(np.dot)


with job:
    globals()[NAME]()
