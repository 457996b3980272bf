#!/usr/bin/env bash
# The batch script that slurm.sh submits: slurm_job.sh GRACE_SECONDS COMMAND...
# Slurm runs a copy of it from another folder, so it sources nothing.
set -euo pipefail

readonly SAVED_AND_STOPPED=143
grace_seconds=$1
shift

# The first task to exit must not end those that are still saving, but a crash must not leave
# them waiting until the time limit. Some versions of srun do not inherit --cpus-per-task.
status=0
srun --kill-on-bad-exit=0 --wait="$grace_seconds" --cpus-per-task="$SLURM_CPUS_PER_TASK" "$@" ||
  status=$?

# scancel signals this script too, which ends it before it can requeue a cancelled job.
if ((status == SAVED_AND_STOPPED)); then
  echo "Training was told to stop. Requeueing job $SLURM_JOB_ID." >&2
  exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
