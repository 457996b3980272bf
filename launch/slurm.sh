#!/usr/bin/env bash
# Submits training to Slurm. Near its time limit the job saves, requeues itself and resumes.
#
#   launch/slurm.sh --nodes=2 --sbatch=--partition=gpu -- \
#     --config=t5_base_webnlg --workdir=/shared/runs/base
#
#   --nodes=N           (default: 1)
#   --gpus_per_node=N   one process on each node drives them all (default: 4)
#   --cpus_per_gpu=N    (default: 4)
#   --gb_per_node=N     main memory (default: 64)
#   --minutes=N         the time limit of each turn in the queue (default: 240)
#   --grace_seconds=N   how long before the limit training is told to save (default: 300)
#   --sbatch=OPTION     one more option for sbatch; may be repeated
#   --python=PATH       a Python on the nodes that has d2t_jax with CUDA (default: python)
#   --dry_run           print the command and submit nothing
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source-path=SCRIPTDIR
source "$here/common.sh"

nodes=1 gpus_per_node=4 cpus_per_gpu=4 gb_per_node=64 minutes=240 grace_seconds=300
python=python
# Appending keeps the log of earlier turns, which have the same job id.
options=(--job-name=d2t --output=%x-%j.log --open-mode=append --requeue)
while (($#)); do
  case $1 in
    --nodes=*) nodes=${1#*=} ;;
    --gpus_per_node=*) gpus_per_node=${1#*=} ;;
    --cpus_per_gpu=*) cpus_per_gpu=${1#*=} ;;
    --gb_per_node=*) gb_per_node=${1#*=} ;;
    --minutes=*) minutes=${1#*=} ;;
    --grace_seconds=*) grace_seconds=${1#*=} ;;
    --sbatch=-*) options+=("${1#*=}") ;;
    --python=?*) python=${1#*=} ;;
    --) shift && break ;;
    *) common_option "$1" ;;
  esac
  shift
done
for name in nodes gpus_per_node cpus_per_gpu gb_per_node minutes grace_seconds; do
  require_count "--$name" "${!name}"
done
# Slurm may signal a minute early. A job with no time to train would requeue for ever.
((minutes * 60 > grace_seconds + 60)) ||
  fail "--minutes leaves no time to train. Raise it, or lower --grace_seconds."
require_flag --config "$@"
require_flag --workdir "$@"
require_program sbatch "Run this on a login node of the cluster."

# sbatch refuses two ways of asking for memory.
[[ " ${options[*]}" =~ \ --mem(=|-per-) ]] || options+=(--mem="${gb_per_node}G")

# One task on each node loads the data and the model once. Unless it is told the node's GPUs,
# JAX gives a Slurm task only the one numbered SLURM_LOCALID.
gpus=0
for ((gpu = 1; gpu < gpus_per_node; gpu++)); do gpus+=,$gpu; done

# Without a "B:" prefix, the signal goes to the tasks and spares the batch script.
hand_over sbatch \
  --nodes="$nodes" --gpus-per-node="$gpus_per_node" --ntasks-per-node=1 \
  --cpus-per-task=$((cpus_per_gpu * gpus_per_node)) --time="$minutes" \
  --signal="TERM@$grace_seconds" "${options[@]}" \
  "$here/slurm_job.sh" "$grace_seconds" env JAX_LOCAL_DEVICE_IDS="$gpus" \
  "$python" -m d2t_jax.train --platform=gpu --distributed "$@"
