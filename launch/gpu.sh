#!/usr/bin/env bash
# Trains on the NVIDIA GPUs of this machine, in one process.
#
#   launch/gpu.sh --gpus=0,1 -- --config=t5_base_webnlg --workdir=runs/base
#
#   --gpus=LIST     the GPUs to use (default: all that are visible)
#   --python=PATH   a Python that has d2t_jax with CUDA (default: python)
#   --dry_run       print the command and run nothing
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

python=python
environment=()
while (($#)); do
  case $1 in
    --gpus=?*) environment+=("CUDA_VISIBLE_DEVICES=${1#*=}") ;;
    --python=?*) python=${1#*=} ;;
    --) shift && break ;;
    *) common_option "$1" ;;
  esac
  shift
done
require_flag --config "$@"
require_program "$python" "Name a Python with --python."
$dry_run || nvidia-smi --list-gpus >&2 || fail "Found no NVIDIA GPU. Check the driver."

hand_over env ${environment[@]+"${environment[@]}"} "$python" -m d2t_jax.train --platform=gpu "$@"
