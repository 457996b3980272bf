#!/usr/bin/env bash
# Builds the image from this checkout and trains in it, with the current folder mounted.
#
#   launch/docker.sh --accelerator=cuda -- --config=t5_base_webnlg --workdir=runs/base
#
#   --accelerator=KIND   cpu (the default), cuda or tpu
#   --dry_run            print the commands and run nothing
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source-path=SCRIPTDIR
source "$here/common.sh"

accelerator=cpu
while (($#)); do
  case $1 in
    --accelerator=*) accelerator=${1#*=} ;;
    --) shift && break ;;
    *) common_option "$1" ;;
  esac
  shift
done

cache=${D2T_CACHE_DIR:-$HOME/.cache/d2t_jax}
[[ $cache == /* ]] || cache=$PWD/$cache
# docker stop would otherwise kill training after 10 seconds, perhaps within its last save.
options=(--rm --init --stop-timeout=300 --shm-size=2g --user="$(id -u):$(id -g)")
options+=(--volume="$PWD:/work" --volume="$cache:/cache")
case $accelerator in
  cpu) platform=cpu ;;
  cuda) platform=gpu options+=(--gpus=all) ;;
  tpu) platform=tpu options+=(--privileged --network=host) ;;
  *) fail "--accelerator must be cpu, cuda or tpu, not '$accelerator'." ;;
esac
require_flag --config "$@"
require_program docker "Install Docker."

image=d2t_jax:$accelerator
run mkdir -p "$cache" # Docker would create it for root.
run docker build --file="$here/Dockerfile" --build-arg="ACCELERATOR=$accelerator" \
  --tag="$image" "$(dirname "$here")"
hand_over docker run "${options[@]}" "$image" --platform="$platform" "$@"
