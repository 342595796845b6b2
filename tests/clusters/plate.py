"""For the tests that restart the control service under `heat --forever`."""

import json

import numpy as np

# The opcode that ends it.
STOP = 1


def set_slope(grid):
    """Gives each cell of the edge its column's number. Right steps take all others to theirs."""
    columns = grid.shape[1]
    grid[0, :] = grid[-1, :] = np.arange(float(columns))
    grid[:, 0], grid[:, -1] = 0.0, columns - 1.0


def has_slope(grid):
    return np.allclose(np.asarray(grid), np.arange(grid.shape[1]), rtol=0, atol=1e-6)


def attempts(listing):
    """The name, number and state of each in the output of `farside jobs -o json`."""
    return [(job["name"], int(job["attempt"]), job["state"].removeprefix("JOB_STATE_").lower())
            for job in json.loads(listing)["jobs"]]
