import re
import subprocess
from pathlib import Path

import pytest

DOCKERFILE = Path(__file__).parents[2] / "launch/Dockerfile"


@pytest.mark.parametrize(
    ("accelerator", "access"), [("cpu", set()), ("cuda", {"--gpus=all"}), ("tpu", {"--privileged"})]
)
def test_the_image_that_is_built_is_run(machine, flags, accelerator, access):
    machine.stand_in("docker")
    machine.run("docker.sh", f"--accelerator={accelerator}", "--", *flags)
    build, run = machine.calls("docker")
    image = f"d2t_jax:{accelerator}"
    assert {f"--build-arg=ACCELERATOR={accelerator}", f"--tag={image}"} <= set(build)
    assert run[run.index(image) + 1 :] == [
        f"--platform={accelerator.replace('cuda', 'gpu')}",
        *flags,
    ]
    assert f"--volume={machine.home}:/work" in run
    assert {"--gpus=all", "--privileged"} & set(run) == access


def test_a_failed_build_does_not_run_an_older_image(machine, flags):
    machine.stand_in("docker", "exit 1")
    assert machine.run("docker.sh", "--", *flags).returncode == 1
    assert [call[0] for call in machine.calls("docker")] == ["build"]


@pytest.mark.parametrize(
    ("accelerator", "installed"),
    [("cpu", ["/source"]), ("cuda", ["/source[cuda12]"]), ("tpu", ["/source[tpu]"]), ("gpu", [])],
)
def test_the_build_argument_chooses_the_extra(machine, accelerator, installed):
    machine.stand_in("pip")
    machine.stand_in("install")
    [step] = re.findall(r"^RUN (.*)", DOCKERFILE.read_text().replace("\\\n", ""), re.MULTILINE)
    environment = machine.environment | {"ACCELERATOR": accelerator}
    result = subprocess.run([machine.bin / "bash", "-c", step], env=environment)
    assert [call[-2] for call in machine.calls("pip")] == installed
    assert result.returncode == (0 if installed else 2)
