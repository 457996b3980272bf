#!/usr/bin/env bash
# What tpu.sh runs on a worker: install SOURCE | start FLAG... | follow | stop
set -euo pipefail

state=$HOME/d2t_launch
mkdir -p "$state"

fail() {
  echo "error: $1" >&2
  exit 2
}

# Training inherits the lock, which is therefore held for exactly as long as it runs.
take_lock() {
  exec 9>"$state/lock"
  flock --nonblock 9 || fail "Training is running on $HOSTNAME. Use --follow or --stop."
}

install() {
  local source=$1 uv=$state/uv/bin/uv
  take_lock
  case $source in
    git+*) ;;
    *.whl) source=file://$PWD/$source ;;
    *)
      rm -rf "$state/source" && mkdir "$state/source"
      tar -xzf "$source" -C "$state/source"
      source=file://$state/source
      ;;
  esac
  # uv brings its own Python, as a TPU image's may be older than 3.11. gcsfs reads gs:// paths.
  [[ -x $uv ]] || python3 -m pip install --quiet --target "$state/uv" uv
  [[ -d $state/venv ]] || "$uv" venv --python 3.12 "$state/venv"
  "$uv" pip install --compile-bytecode --python "$state/venv" --reinstall-package d2t_jax \
    "d2t_jax[tpu] @ $source" gcsfs
}

# Detached, because gcloud runs a command again when its connection drops.
start() {
  [[ -x $state/venv/bin/python ]] || fail "Nothing is installed here. Leave out --install=none."
  take_lock
  rm -f "$state/pid" "$state/status"
  : >"$state/train.log"
  (
    trap '' HUP
    "$state/venv/bin/python" -m d2t_jax.train --platform=tpu --distributed "$@" &
    echo $! >"$state/pid"
    status=0
    wait $! || status=$?
    echo "$status" >"$state/status"
  ) </dev/null >>"$state/train.log" 2>&1 &
}

# Prints the log until training ends, and exits as it did.
follow() {
  [[ -f $state/train.log ]] || fail "Training has not been started on $HOSTNAME."
  flock "$state/lock" true &
  tail --lines=+1 --follow --sleep-interval=0.2 --pid=$! "$state/train.log"
  [[ -f $state/status ]] || fail "Training was cut off. Start it again to resume."
  exit "$(<"$state/status")"
}

# Returns once the checkpoint is written.
stop() {
  if flock --nonblock "$state/lock" true; then
    echo "Training is not running on $HOSTNAME." >&2
  else
    kill -TERM "$(<"$state/pid")"
    flock "$state/lock" true
  fi
}

case ${1-} in
  install | start | follow | stop) "$@" ;;
  *) fail "The verb must be install, start, follow or stop." ;;
esac
