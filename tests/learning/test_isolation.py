"""The caller's PyTorch modes change nothing, and PyTorch's lack of memory is one plain error."""

from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import torch

import iabsim
from iabsim.learning.hardware import fastest_dtype

BRIEF = {
    "training.episodes": 2,
    "training.superframes_per_episode": 10,
    "evaluation.superframes": 5,
}
IAB = BRIEF | {"schemes": ["maddqn", "maddqn-plus"], "training.updates_per_episode": 2}
SYMBIOTIC = BRIEF | {"schemes": ["centralized", "distributed"], "control.units": "devices"}


@contextmanager
def setting(change, value, usual):
    change(value)
    try:
        yield
    finally:
        change(usual)


def callers_modes():
    return (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch.is_autocast_enabled("cpu"),
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.backends.mkldnn.matmul.fp32_precision,
    )


def learned(run):
    """Every array of the checkpoints, and the tables that depend on them."""
    arrays = {}
    for path in run.path.rglob("*.npz"):
        with np.load(path) as archive:
            names = set(archive) - {"facts"}  # they hold wall times
            arrays |= {(path.parent.name, name): archive[name].tobytes() for name in names}
    assert arrays
    return arrays, run.table("learning"), run.table("superframes")


@pytest.mark.parametrize(("scenario", "keys"), [("tiny", IAB), ("symbiotic", SYMBIOTIC)])
def test_the_callers_modes_change_no_result_and_are_kept(scenario, keys, tmp_path):
    expected = learned(iabsim.run(scenario, keys, out=tmp_path / "plain"))
    with torch.no_grad():
        assert learned(iabsim.run(scenario, keys, out=tmp_path / "no-grad")) == expected
        assert not torch.is_grad_enabled()
    with ExitStack() as modes:
        modes.enter_context(torch.inference_mode())
        modes.enter_context(torch.autocast("cpu"))
        modes.enter_context(setting(torch.set_default_dtype, torch.float64, torch.float32))
        modes.enter_context(setting(torch.set_default_device, "meta", None))
        modes.enter_context(setting(torch.set_float32_matmul_precision, "medium", "highest"))
        before = callers_modes()
        run = iabsim.run(scenario, keys, out=tmp_path / "run")
        evaluated = iabsim.evaluate(run, out=tmp_path / "evaluated")
        sweep = iabsim.sweep(scenario, {}, keys, jobs=1, out=tmp_path / "sweep")
        assert callers_modes() == before
    (swept,) = (iabsim.Run(path.parent) for path in sweep.path.glob("*/*/summary.json"))
    assert learned(run) == learned(evaluated) == learned(swept) == expected


def ask_for_too_much(*_, **__):
    torch.empty(2**60, dtype=torch.uint8)


def fill_the_gpu(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize(
    ("scenario", "function", "failure"),
    [
        ("tiny", "torch.zeros_like", ask_for_too_much),  # in making the learner
        ("tiny", "torch.autograd.grad", ask_for_too_much),  # in learning
        ("symbiotic", "torch.baddbmm", fill_the_gpu),  # in choosing
    ],
)
def test_a_lack_of_memory_in_pytorch_is_one_message(cli, monkeypatch, scenario, function, failure):
    monkeypatch.setattr(function, failure)
    done = cli("run", scenario, *(f"--set={key}={value}" for key, value in BRIEF.items()))
    assert done.returncode == 2
    assert "error: Memory ran out" in done.stderr


def test_another_error_of_pytorch_is_not_taken_for_a_lack_of_memory(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.zeros_like", lambda _: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        iabsim.run("tiny", BRIEF, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("capabilities", "dtype"),
    [({"avx512_bf16": True}, "bfloat16"), ({"avx512_bf16": False}, "float32"), ({}, "float32")],
)
def test_bfloat16_is_chosen_only_where_it_is_native(monkeypatch, capabilities, dtype):
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: capabilities)
    assert fastest_dtype("cpu") == dtype
