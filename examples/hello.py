import farside
import numpy as np

with farside.join() as job:
    after = (job.rank + 1) % job.size
    cells = job.allocate(1, np.int64)  # collective, zero-filled
    twice = job.define("twice", lambda source, x: 2 * x)  # collective

    cells[after][0] = 100 + job.rank
    job.barrier()
    print(f"rank {job.rank} of {job.size}: {twice.call(after, int(cells.local[0])).result()}")
