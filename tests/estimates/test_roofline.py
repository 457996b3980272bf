"""Kernels and their times, from a small program whose figures are known."""

import json

import pytest

from d2t_jax.studies.estimates import hlo, roofline
from d2t_jax.studies.estimates.gpus import MACHINES
from d2t_jax.studies.estimates.hlo import Kernel
from tests import tiny

PRODUCT = {"gemm_backend_config": {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["1"]}}}
PROGRAM = """HloModule step

%look_up (table: f32[1000,8], ids: s32[5]) -> f32[5,8] {
  %table = f32[1000,8]{1,0} parameter(0)
  %ids = s32[5]{0} parameter(1)
  ROOT %rows = f32[5,8]{1,0} gather(%table, %ids), offset_dims={1}
}

%write (cache: bf16[100,8], new: bf16[1,8], at: s32[]) -> bf16[100,8] {
  %cache = bf16[100,8]{1,0} parameter(0)
  %new = bf16[1,8]{1,0} parameter(1)
  %at = s32[] parameter(2)
  %view = bf16[100,8]{1,0} bitcast(%cache)
  ROOT %written = bf16[100,8]{1,0} dynamic-update-slice(%view, %new, %at, %at)
}

%body (state: (bf16[100,8], bf16[1,8], s32[])) -> bf16[100,8] {
  %state = (bf16[100,8]{1,0}, bf16[1,8]{1,0}, s32[]) parameter(0)
  %a = bf16[100,8]{1,0} get-tuple-element(%state), index=0
  %b = bf16[1,8]{1,0} get-tuple-element(%state), index=1
  %c = s32[] get-tuple-element(%state), index=2
  ROOT %next = bf16[100,8]{1,0} fusion(%a, %b, %c), kind=kLoop, calls=%write
}

ENTRY %main (w: f32[1000,8]) -> f32[8,4] {
  %w = f32[1000,8]{1,0} parameter(0)
  %i = s32[5]{0} parameter(1)
  %x = bf16[6,8]{1,0} parameter(2)
  %y = bf16[8,4]{1,0} parameter(3)
  %found = f32[5,8]{1,0} fusion(%w, %i), kind=kLoop, calls=%look_up
  %product = (f32[6,4]{1,0}, s8[4096]{0}) custom-call(%x, %y), custom_call_target="__cublas$gemm", \
backend_config=PRODUCT
  %loop = bf16[100,8]{1,0} while(%x), condition=%test, body=%body, \
backend_config={"known_trip_count":{"n":"3"}}
  %sum = f32[5,8]{1,0} all-reduce-start(%found), to_apply=%add
  %summed = f32[5,8]{1,0} all-reduce-done(%sum)
  %gather = (bf16[8,4]{1,0}, bf16[64,4]{1,0}) all-gather-start(%y), dimensions={0}
  ROOT %mask = pred[8,4]{1,0} copy(%y)
}
""".replace("PRODUCT", json.dumps(PRODUCT))


def test_kernels_move_only_what_they_touch():
    assert hlo.kernels(PROGRAM) == [
        Kernel(160 + 20 + 160),
        Kernel(96 + 64 + 96, flops=2 * 6 * 8 * 4),
        *[Kernel(16 + 4 + 16)] * 3,
        Kernel(160, collective="all-reduce"),
        Kernel(512, collective="all-gather"),
        Kernel(64 + 32),
    ]


@pytest.mark.parametrize(
    ("kernels", "seconds"),
    [
        ([Kernel(3 * 10**9)], 1e-3),
        ([Kernel(10**6, flops=791 * 10**9)], 1e-3),
        ([Kernel(1)] * 500, 1e-3),
        ([Kernel(3 * 10**9), Kernel(10**6, collective="all-reduce")], 1e-3),
        ([Kernel(3 * 10**9), Kernel(9 * 10**8, collective="all-reduce")], 3.5e-3),
    ],
    ids=["bytes", "products", "launches", "hidden sum", "slow sum"],
)
def test_the_slowest_resource_sets_the_time(kernels, seconds):
    assert roofline.least_seconds(kernels, MACHINES["h100x8"]) == pytest.approx(seconds, rel=0.01)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hlo=step.hlo"], "--hlo needs --compile_for"),
        (["--compile_for=h100", "--mode=input"], "runs on the host"),
        (["--compile_for=h100", "--profile"], "Leave out --profile"),
        (["--compile_for=h100", "--hlo=nowhere/step.hlo"], "a folder that exists"),
        (["--compile_for=h100", "--config.model.fused_attention=true"], "without a GPU"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(
    flags, message, tiny_flags, tmp_path, monkeypatch
):
    monkeypatch.setattr("jax.config.update", lambda *_: None)  # It would outlive the test.
    assert message in tiny.call("benchmark", *tiny_flags, *flags, status=2, cwd=tmp_path)[1]
