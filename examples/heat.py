"""Heat spreads over a plate whose edge is held at fixed temperatures: a five-point stencil.

In each step a rank gets the halo around its block from whoever owns it, and updates the inside of
the block while that travels. Rank 0 checks the result against a serial run.

    farside run -n 4 -- python3 heat.py [ROWS [COLUMNS [STEPS]]]
"""

import argparse
import sys

import numpy as np
from numpy.typing import NDArray

import farside
from farside.ranks import Array

Plate = NDArray[np.float64]


def initial_temperatures(rows: slice, columns: slice) -> Plate:
    """Uneven everywhere, so that a wrong halo shows after a single step."""
    row, column = np.ogrid[rows, columns]
    return np.asarray((row * row + 3 * column) % 101, np.float64)


def stencil(cells: Plate) -> Plate:
    """The next temperatures of all but the outermost cells."""
    total: Plate = (cells[1:-1, 1:-1] + cells[:-2, 1:-1] + cells[2:, 1:-1] + cells[1:-1, :-2]
                    + cells[1:-1, 2:])
    return 0.2 * total


def step(before: Array, after: Array) -> None:
    """Computes this rank's block of `after`."""
    rows, columns = before.block
    top, bottom = max(rows.start, 1), min(rows.stop, before.shape[0] - 1)
    left, right = max(columns.start, 1), min(columns.stop, before.shape[1] - 1)
    if top >= bottom or left >= right:
        return
    # Two rows or columns of this rank's own, and the halo beside them.
    rims = [(slice(top - 1, top + 2), slice(left - 1, right + 1)),
            (slice(bottom - 2, bottom + 1), slice(left - 1, right + 1)),
            (slice(top - 1, bottom + 1), slice(left - 1, left + 2)),
            (slice(top - 1, bottom + 1), slice(right - 2, right + 1))]
    arriving = [before.get_async(rim) for rim in rims]

    own = np.s_[top - rows.start:bottom - rows.start, left - columns.start:right - columns.start]
    result = after.local[own]
    result[1:-1, 1:-1] = stencil(before.local[own])

    result[:1], result[-1:], result[:, :1], result[:, -1:] = (
        stencil(request.wait()) for request in arriving)


def serial_run(rows: int, columns: int, steps: int) -> Plate:
    plate = initial_temperatures(slice(0, rows), slice(0, columns))
    for _ in range(steps):
        plate[1:-1, 1:-1] = stencil(plate)
    return plate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in (("rows", 200), ("columns", 300), ("steps", 100)):
        parser.add_argument(name, type=int, nargs="?", default=default)
    size = parser.parse_args()

    with farside.join() as job:
        field, spare = (job.allocate_array((size.rows, size.columns)) for _ in range(2))
        field.local[...] = spare.local[...] = initial_temperatures(*field.block)
        job.barrier()

        for _ in range(size.steps):
            step(field, spare)
            job.barrier()  # All blocks of `spare` are written, and nobody reads `field` any more.
            field, spare = spare, field

        if job.rank == 0:
            # The same sums are done in the same order, so the results are equal to the last bit.
            if not np.array_equal(field, serial_run(size.rows, size.columns, size.steps)):
                sys.exit("heat: the result differs from the serial one")
            print(f"heat: {size.rows} x {size.columns} after {size.steps} steps on {job.size} "
                  "ranks equals the serial result")


if __name__ == "__main__":
    main()
