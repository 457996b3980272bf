#!/usr/bin/env bash
# Trains on every worker of an existing Cloud TPU VM or pod, and follows their logs.
# Training goes on if this script is interrupted or loses its connection.
#
#   launch/tpu.sh --name=my-pod --zone=us-central2-b -- \
#     --config=t5_base_webnlg --workdir=gs://my-bucket/base
#
#   --name=NAME        the TPU
#   --zone=ZONE
#   --project=ID       (default: gcloud's own)
#   --install=SOURCE   checkout (the default), a wheel, a git+https:// URL, or none
#   --follow           only follow the logs of the last start
#   --stop             only tell training to save and stop
#   --dry_run          print the commands and run nothing
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source-path=SCRIPTDIR
source "$here/common.sh"

name='' zone='' project='' install=checkout action=train
while (($#)); do
  case $1 in
    --name=*) name=${1#*=} ;;
    --zone=*) zone=${1#*=} ;;
    --project=*) project=${1#*=} ;;
    --install=*) install=${1#*=} ;;
    --follow | --stop) action=${1#--} ;;
    --) shift && break ;;
    *) common_option "$1" ;;
  esac
  shift
done
[[ $name && $zone ]] || fail "Name the TPU with --name and --zone."
require_program gcloud "Install the Google Cloud CLI."
location=(--zone="$zone" ${project:+"--project=$project"})

# on_workers VERB ARGUMENT...: runs tpu_worker.sh on all of them, through ssh's one command line.
on_workers() {
  run gcloud compute tpus tpu-vm ssh "$name" "${location[@]}" --worker=all \
    --command="$(quoted bash tpu_worker.sh "$@")"
}

upload() {
  run gcloud compute tpus tpu-vm scp "$@" "$name:" "${location[@]}" --worker=all
}

install_everywhere() {
  case $install in
    none) upload "$here/tpu_worker.sh" ;;
    checkout)
      scratch=$(mktemp -d)
      trap 'rm -r "$scratch"' EXIT
      run tar -czf "$scratch/d2t_jax.tar.gz" -C "$here/.." --exclude=__pycache__ \
        pyproject.toml setup.py README.md LICENSE d2t_jax configs
      upload "$here/tpu_worker.sh" "$scratch/d2t_jax.tar.gz"
      on_workers install d2t_jax.tar.gz
      ;;
    git+*)
      upload "$here/tpu_worker.sh"
      on_workers install "$install"
      ;;
    *.whl)
      [[ -f $install ]] || fail "There is no wheel $install. Build one with pip wheel --no-deps."
      upload "$here/tpu_worker.sh" "$install"
      on_workers install "$(basename "$install")"
      ;;
    *) fail "--install must be checkout, a wheel, a git+https:// URL or none, not '$install'." ;;
  esac
}

# JAX's first process prints the progress and the scores, and it may be on any worker.
case $action in
  train)
    require_flag --config "$@"
    require_flag --workdir "$@"
    install_everywhere
    on_workers start "$@"
    on_workers follow
    ;;
  follow | stop) on_workers "$action" ;;
esac
