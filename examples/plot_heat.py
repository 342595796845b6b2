"""Plots a running `heat --forever` live, and heats two stretches of its edge."""

import argparse

import matplotlib.pyplot as plt  # type: ignore

import farside

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("job", nargs="?", default="heat")
parser.add_argument("--save", metavar="FILE", help="write the tenth frame here, and open no window")
options = parser.parse_args()

grid = farside.connect().job(options.job).array("temperature")
rows, columns = grid.shape
grid[0, :] = grid[-1, :] = grid[:, 0] = grid[:, -1] = 0.0
grid[0, columns // 8:columns // 2] = grid[rows // 2:, -1] = 100.0

image = plt.imshow(grid, cmap="inferno", vmin=0, vmax=100)
plt.colorbar(label="temperature", shrink=0.7)
for frame in grid.subscribe(interval=0.1):
    image.set_data(frame.data)
    plt.title(f"job {options.job}, frame {frame.number}")
    if not options.save:
        plt.pause(0.01)
    elif frame.number >= 10:
        plt.savefig(options.save, dpi=80, bbox_inches="tight")
        break
    if not plt.get_fignums():
        break
