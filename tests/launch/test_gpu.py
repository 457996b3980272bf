def test_training_gets_its_flags_and_gpus_and_gives_its_status(machine, flags):
    machine.stand_in("nvidia-smi")
    result = machine.run("gpu.sh", "--gpus=1,3", "--", *flags, TRAINING="7")
    assert machine.calls("python") == [["-m", "d2t_jax.train", "--platform=gpu", *flags]]
    assert (result.returncode, result.stdout) == (7, "GPUs 1,3\n")


def test_sigterm_reaches_training(machine, flags):
    machine.stand_in("nvidia-smi")
    with machine.start("gpu.sh", "--", *flags, TRAINING="until_stopped") as process:
        machine.wait_for_training(1)
        process.terminate()
        assert process.wait() == 143
    assert machine.pids("saved") == {process.pid}


def test_a_machine_without_a_gpu_is_refused(machine, flags):
    machine.stand_in("nvidia-smi", "exit 9")
    result = machine.run("gpu.sh", "--", *flags)
    assert (result.returncode, machine.calls("python")) == (2, [])
    assert "no NVIDIA GPU" in result.stderr
