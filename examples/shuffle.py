"""Shuffles a table by key, so that each key's rows end up on one rank, and then sums them by key.

No rank ever holds the table: it reads its input a chunk at a time, and puts each chunk's rows
straight into their owners' memory, at a place that it has reserved with one fetch-and-add. So the
table may be as large as the memory of all ranks together, and no rank waits for another until the
end.

    farside run -n 4 -- python3 shuffle.py [--rows N] [--keys N]

Replace `read_chunks` with your data.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import farside
from farside.ranks import Job

ROW = np.dtype([("key", np.int64), ("amount", np.int64), ("note", "S48")])
CHUNK_ROWS = 20_000

Rows = NDArray[Any]


def read_chunks(job: Job, rows: int, keys: int) -> Iterator[Rows]:
    """This rank's share of the input."""
    for first in range(job.rank * CHUNK_ROWS, rows, job.size * CHUNK_ROWS):
        chunk = np.zeros(min(CHUNK_ROWS, rows - first), ROW)
        chunk["key"] = np.random.default_rng(first).integers(keys, size=len(chunk))
        chunk["amount"] = np.arange(first, first + len(chunk))
        yield chunk


def owners_of(chunk: Rows, ranks: int) -> NDArray[np.int64]:
    mixed = chunk["key"].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    owners: NDArray[np.int64] = mixed.astype(np.int64) % ranks
    return owners


def shuffle(job: Job, rows: int, keys: int) -> Rows:
    """The rows whose keys are this rank's."""
    # A first pass counts, so that each rank allocates just what it gets, however uneven the keys
    # are.
    counts = np.zeros(job.size, np.int64)
    for chunk in read_chunks(job, rows, keys):
        counts += np.bincount(owners_of(chunk, job.size), minlength=job.size)
    table = job.allocate(job.all_reduce(counts)[job.rank], ROW)
    filled = job.allocate(1, np.int64)

    for chunk in read_chunks(job, rows, keys):
        owners = owners_of(chunk, job.size)
        ends = np.bincount(owners, minlength=job.size).cumsum()
        for owner, part in enumerate(np.split(chunk[owners.argsort(kind="stable")], ends[:-1])):
            if len(part):
                start = filled[owner].fetch_add(0, len(part))
                table[owner][start:start + len(part)] = part
    job.barrier()
    return table.local


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--keys", type=int, default=10_000)
    options = parser.parse_args()

    with farside.join() as job:
        own = shuffle(job, options.rows, options.keys)
        keys, groups = np.unique(own["key"], return_inverse=True)
        sums = np.zeros(len(keys), np.int64)
        np.add.at(sums, groups, own["amount"])

        all_keys, total = job.all_reduce([len(keys), sums.sum()])
        most = job.all_reduce(own.nbytes, "max")
        if job.rank == 0:
            print(f"{options.rows} rows ({options.rows * ROW.itemsize >> 20} MiB) have {all_keys} "
                  f"keys and amount to {total}; the largest share is {most >> 20} MiB")


if __name__ == "__main__":
    main()
