#!/bin/sh
# FARSIDE_CONTROL=HOST:7400 sbatch site.sbatch ./app ARGUMENTS
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --requeue

# The site's control service keeps the job's history; its token is in ~/.config/farside/token.
export FARSIDE_CONTROL="${FARSIDE_CONTROL:?give the address of the control service}"
# A requeue is the next attempt of this name.
export FARSIDE_JOB="$SLURM_JOB_USER-$SLURM_JOB_ID"
# A free port, which Prometheus learns from the control service.
export FARSIDE_METRICS=0.0.0.0:0
srun "$@"
