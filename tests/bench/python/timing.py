"""What both sides of the Python rows share: the stopwatch, and the task program's data."""

import statistics
import time

import numpy as np

BATCH_SECONDS = 0.02
# The task programs combine two matrices of TILES x TILES tiles, as a matrix product does. Both
# sides store each tile in one
# piece, and give each rank half of them.
TILES, TILE = 12, 16
TASKS = TILES ** 3


def report(name, rank, agree, batch, share=1):
    """Prints the time of one turn of `batch(turns)`. `agree` gives all ranks rank 0's number."""
    def timed(turns):
        agree(0)
        began = time.perf_counter()
        batch(turns)
        return agree(time.perf_counter() - began)

    turns = 1
    while timed(turns) < BATCH_SECONDS:
        turns *= 2
    median = statistics.median(timed(turns) for _ in range(5))
    if rank == 0:
        print(name, 1e9 * median / turns / share, flush=True)


def tiles_of(seed):
    return np.random.default_rng(seed).integers(4, size=(TILES * TILES, TILE, TILE)).astype(float)


def check_product(own, first, rounds, kernel):
    """`own` are the product's tiles from `first` on, added up over that many rounds."""
    left, right = (tiles_of(seed).reshape(TILES, TILES, TILE, TILE) for seed in (1, 2))
    whole = np.array([sum(map(kernel, left[row], right[:, column]))
                      for row in range(TILES) for column in range(TILES)])
    assert np.array_equal(own, rounds * whole[first:first + len(own)])
