import os
import signal

import pytest

# Runs the job at once and, as Slurm does, from a copy of the script.
SBATCH = """
while [[ $1 == -* ]]; do
  [[ $1 == --cpus-per-task=* ]] && export SLURM_CPUS_PER_TASK=${1#*=}
  shift
done
cp "$1" "$ROOT/spooled"
SLURM_JOB_ID=42 exec "$ROOT/spooled" "${@:2}"
"""
SRUN = """
while [[ $1 == -* ]]; do shift; done
exec "$@"
"""


@pytest.fixture(autouse=True)
def _slurm(machine):
    machine.stand_in("sbatch", SBATCH)
    machine.stand_in("srun", SRUN)
    machine.stand_in("scontrol")


def test_the_job_has_one_task_with_all_gpus_on_each_node_and_a_warning(machine, flags):
    options = ["--nodes=3", "--gpus_per_node=8", "--cpus_per_gpu=6", "--grace_seconds=90"]
    job = machine.run("slurm.sh", *options, "--minutes=30", "--sbatch=--comment=a b", "--", *flags)
    [submitted], [step] = machine.calls("sbatch"), machine.calls("srun")
    assert {"--nodes=3", "--gpus-per-node=8", "--ntasks-per-node=1"} <= set(submitted)
    assert {"--time=30", "--signal=TERM@90", "--requeue", "--comment=a b"} <= set(submitted)
    assert {"--kill-on-bad-exit=0", "--wait=90", "--cpus-per-task=48"} <= set(step)
    command = ["-m", "d2t_jax.train", "--platform=gpu", "--distributed"]
    assert machine.calls("python") == [[*command, *flags]]
    assert job.stdout == "GPUs 0,1,2,3,4,5,6,7\n"


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ([], "--mem=64G"),
        (["--gb_per_node=200"], "--mem=200G"),
        (["--sbatch=--mem=0"], "--mem=0"),
        (["--sbatch=--mem-per-gpu=9G"], "--mem-per-gpu=9G"),
    ],
)
def test_the_job_asks_for_memory_in_one_way(machine, flags, options, asked):
    machine.run("slurm.sh", *options, "--", *flags)
    assert [word for word in machine.calls("sbatch")[0] if word.startswith("--mem")] == [asked]


def test_the_warning_saves_and_requeues(machine, flags):
    with machine.start("slurm.sh", "--", *flags, TRAINING="until_stopped") as job:
        [task] = machine.wait_for_training(1)
        os.kill(task, signal.SIGTERM)
        job.communicate()
    assert machine.pids("saved") == {task}
    assert machine.calls("scontrol") == [["requeue", "42"]]


def test_a_cancelled_job_is_not_requeued(machine, flags):
    with machine.start("slurm.sh", "--", *flags, TRAINING="until_stopped") as job:
        [task] = machine.wait_for_training(1)
        job.terminate()
        os.kill(task, signal.SIGTERM)
        job.communicate()
    assert machine.calls("scontrol") == []


@pytest.mark.parametrize("status", [0, 1, 2, 137])
def test_any_other_end_is_the_end_of_the_job(machine, flags, status):
    result = machine.run("slurm.sh", "--", *flags, TRAINING=str(status))
    assert (result.returncode, machine.calls("scontrol")) == (status, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--nodes=0", "--"], "--nodes must be"),
        (["--minutes=1:00:00", "--"], "--minutes must be"),
        (["--minutes=6", "--"], "no time to train"),
        (["--"], "Give --workdir"),
    ],
)
def test_a_job_that_cannot_work_is_not_submitted(machine, arguments, message):
    result = machine.run("slurm.sh", *arguments, "--config=quickstart")
    assert (result.returncode, machine.calls("sbatch")) == (2, [])
    assert message in result.stderr
