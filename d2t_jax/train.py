"""Trains a model, keeps its best checkpoint and scores it on the test split.

The same command resumes a run that was stopped.

example:
  python -m d2t_jax.train --config=t5_small_webnlg --workdir=runs/a --config.train.max_minutes=15
"""

import argparse
import json
from pathlib import Path

from d2t_jax import command, runtime
from d2t_jax.config import load_config
from d2t_jax.systems.registry import recipe_for


def main() -> None:
    parser = command.Parser("train", __doc__)
    parser.add_config()
    parser.add_argument("--workdir", metavar="DIR", help="the run folder (default: runs/CONFIG)")
    parser.add_argument("--nofinal_test", action="store_true", help="do not decode the test split")
    parser.add_argument("--json", action="store_true", help="print the scores as one JSON object")
    parser.add_file_flags()
    hosts = parser.add_argument_group("on several hosts")
    hosts.add_argument("--distributed", action="store_true", help="join a Slurm job or a TPU pod")
    hosts.add_argument(
        "--coordinator", metavar="HOST:PORT", help="elsewhere: --process_id=0's address"
    )
    hosts.add_argument("--num_processes", type=int, metavar="N", help="with --coordinator")
    hosts.add_argument("--process_id", type=int, metavar="I", help="with --coordinator")
    parser.add_platform()
    command.run(parser, _train)


def _train(flags: argparse.Namespace) -> None:
    config = load_config(flags.config, flags.overrides | command.file_keys(flags))
    recipe_for(config).warn_of_idle(flags.overrides)
    cluster = runtime.Cluster(flags.coordinator, flags.num_processes, flags.process_id)
    distributed = flags.distributed or cluster != runtime.Cluster()
    workdir = flags.workdir or f"runs/{Path(flags.config).stem}"
    runtime.start(flags.platform, cluster if distributed else None)

    from d2t_jax.runs.lifecycle import train_run
    from d2t_jax.training import hosts

    scores = train_run(config, workdir, final_test=not flags.nofinal_test)
    if scores and hosts.is_first():
        print(json.dumps(scores.to_json()) if flags.json else scores.table())


if __name__ == "__main__":
    main()
