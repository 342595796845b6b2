#!/bin/sh
# sbatch plain.sbatch ./app ARGUMENTS
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2

# The step's first node serves the control service, and the job is called slurm-JOB.STEP.
srun "$@"
