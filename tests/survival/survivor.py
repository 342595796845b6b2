"""Three hosts of one rank. Rank 1 dies, and the test starts it again."""

import os
import signal
import unittest

import numpy as np

import farside

check = unittest.TestCase()
VALUES = np.arange(35.0).reshape(5, 7)

with farside.join(survive=True) as job:
    peek = job.define("peek", lambda source: plate[2, 3])
    saved = farside.Checkpoint()
    if not job.is_replacement:
        plate = job.allocate_array(VALUES.shape, blocks="rows")
        cells = job.allocate(job.rank, np.int16)
        if job.rank == 0:
            plate[...] = VALUES
        cells.local[:] = job.rank
        saved.save(plate, cells, label=7)
        job.agree()
        if job.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)

        with job.serving():
            with check.assertRaises(farside.RankLost) as caught:
                job.barrier()
            check.assertEqual(caught.exception.rank, 1)
            future = peek.call(2 - job.rank)
            check.assertIsInstance(future.exception(), farside.RankLost)
            check.assertRaises(farside.RankLost, future.result)
            check.assertEqual(job.agree(job.rank == 0), (False, [1]))
        check.assertEqual(job.acknowledge_losses(), [1])
        team = job.shrink()
        team.revoke()
        check.assertRaises(farside.Revoked, team.barrier)
        print("lost")
        team.shrink()
        job.wait_until(job.waiting_hosts)

    team = job.regrow()
    check.assertEqual(saved.contents(team), (7, [(5, 7), (3,)]))
    plate = team.allocate_array(VALUES.shape, blocks="columns")
    cells = team.allocate(1, np.int16)
    check.assertRaises(farside.InvalidArgument, saved.restore, plate, team.allocate_mutexes())
    check.assertEqual(saved.restore(plate, cells), 7)
    np.testing.assert_array_equal(plate[...], VALUES)
    check.assertEqual(cells.local[0], [1, 2, 2][job.rank])
    check.assertEqual(peek.call(1).result(), VALUES[2, 3])
print(f"rank {job.rank}: passed")
