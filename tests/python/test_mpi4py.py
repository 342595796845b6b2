"""Farside and mpi4py in one process."""

import os

from processes import output
from scripts import ScriptTest

MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include",
          "lo", "--mca", "btl_tcp_if_include", "lo", "--mca", "pml", "ob1", "--mca", "btl",
          "tcp,self"]


class BesideMpi(ScriptTest):
    def test_with_a_communicator_and_with_the_launchers_variables(self):
        for arguments in ("world", ""):
            said = output(*MPIRUN, "-n", 2, *self.script(f"""
                from mpi4py import MPI
                world = MPI.COMM_WORLD
                with farside.join({arguments}) as job:
                    assert (job.rank, job.size) == (world.rank, world.size)
                    cells = job.allocate(1 << 18)
                    # Rank 1 gets this only if rank 0's MPI moves on inside Farside's barrier.
                    if job.rank == 0:
                        cells.local[:] = 3
                        request = world.Isend(cells.local, 1)
                        job.barrier()
                        request.Wait()
                    else:
                        world.Recv(cells.local, 0)
                        job.barrier()
                    print(world.allreduce(cells[1][-1]))
                """), env=os.environ | {"UCX_NET_DEVICES": "lo"})
            self.assertEqual(said.replace("\n", ""), "6.06.0")
