import shutil

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="TPU workers run Linux")

TPU = ["--name=pod", "--zone=z"]
# A pod of two workers, each a home folder. ssh hands its command to a shell there.
# JAX's first process is on worker 1.
GCLOUD = """
verb=$4 files=() workers=0 status=0
for argument in "${@:5}"; do
  case $argument in
    --worker=all) workers="0 1" ;;
    --command=*) command=${argument#*=} ;;
    --* | pod | pod:) ;;
    *) files+=("$argument") ;;
  esac
done
for worker in $workers; do
  home=$ROOT/worker$worker
  mkdir -p "$home"
  if [[ $verb == scp ]]; then
    cp "${files[@]}" "$home"
  else
    (cd "$home" && HOME=$home bash -c "$command")
  fi || status=$?
done
exit $status
"""
PIP = 'mkdir -p "$6/bin" && cp "$ROOT/bin/uv" "$6/bin"'
UV = '[[ $1 != venv ]] || { mkdir -p "$4/bin" && cp "$ROOT/bin/python" "$4/bin"; }'


@pytest.fixture(autouse=True)
def _pod(machine):
    machine.stand_in("gcloud", GCLOUD)
    machine.stand_in("python3", PIP)
    machine.stand_in("uv", UV)


def requirements(machine):
    return [call[-2] for call in machine.calls("uv") if call[:2] == ["pip", "install"]]


def test_every_worker_installs_the_checkout_and_trains(machine, flags):
    options = [*TPU, "--project=p"]
    result = machine.run("tpu.sh", *options, "--", *flags, TRAINING="7")
    assert (result.returncode, result.stdout) == (7, "GPUs all\n")
    command = ["-m", "d2t_jax.train", "--platform=tpu", "--distributed"]
    assert machine.calls("python") == [[*command, *flags]] * 2
    assert all({"--zone=z", "--project=p"} <= set(call) for call in machine.calls("gcloud"))
    sources = [machine.root / f"worker{i}/d2t_launch/source" for i in range(2)]
    assert requirements(machine) == [f"d2t_jax[tpu] @ file://{source}" for source in sources]
    assert all((source / "d2t_jax/data/records.py").exists() for source in sources)


def test_a_wheel_is_uploaded(machine, flags):
    wheel = machine.home / "d2t_jax-1-py3-none-any.whl"
    wheel.touch()
    machine.run("tpu.sh", *TPU, f"--install={wheel}", "--", *flags)
    uploaded = machine.root / "worker1" / wheel.name
    assert uploaded.exists()
    assert requirements(machine)[1] == f"d2t_jax[tpu] @ file://{uploaded}"


def test_a_git_url_is_left_to_the_workers(machine, flags):
    url = "git+https://example.invalid/d2t.git@v1#a&b"
    machine.run("tpu.sh", *TPU, f"--install={url}", "--", *flags)
    assert requirements(machine) == [f"d2t_jax[tpu] @ {url}"] * 2


def test_training_outlives_the_launcher_runs_once_and_stops_on_request(machine, flags):
    with machine.start("tpu.sh", *TPU, "--", *flags, TRAINING="until_stopped") as launcher:
        workers = machine.wait_for_training(2)
        launcher.kill()
    for install in ("checkout", "none"):
        again = machine.run("tpu.sh", *TPU, f"--install={install}", "--", *flags)
        assert again.returncode == 2
        assert "Training is running" in again.stderr

    assert machine.run("tpu.sh", *TPU, "--stop").returncode == 0
    assert machine.pids("saved") == workers
    assert machine.run("tpu.sh", *TPU, "--follow").returncode == 143
    assert machine.run("tpu.sh", *TPU, "--install=none", "--", *flags).returncode == 0
    assert len(requirements(machine)) == 2


def test_a_failed_install_starts_nothing(machine, flags):
    machine.stand_in("uv", f"{UV}\n[[ $1 == venv ]]")
    assert machine.run("tpu.sh", *TPU, "--", *flags).returncode == 1
    assert machine.calls("python") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name=pod"], "--name and --zone"),
        ([*TPU, "--install=d2t_jax"], "--install must be"),
        ([*TPU, "--install=lost.whl"], "no wheel lost.whl"),
        ([*TPU, "--install=none"], "Nothing is installed"),
    ],
)
def test_a_mistake_is_named(machine, flags, options, message):
    result = machine.run("tpu.sh", *options, "--", *flags)
    assert result.returncode == 2
    assert message in result.stderr
