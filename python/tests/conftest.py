"""The tests need the packages `heddle` and `swish` installed: `cargo xtask test python` does that.

Those of CUDA run on a GPU, or on the stand-in driver if HEDDLE_CUDA_DRIVER names it.
"""

import ctypes
import os

import pytest
import torch

import heddle
from heddle import cuda

STAND_IN = "standin" in os.environ.get("HEDDLE_CUDA_DRIVER", "")
TORCH_DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() and not STAND_IN else ["cpu"]


@pytest.fixture(params=TORCH_DEVICES)
def device(request):
    """Each device that PyTorch has. A fault that a test leaves behind fails it."""
    torch.manual_seed(0)
    yield request.param
    heddle.sync()


@pytest.fixture(scope="session")
def driver():
    return ctypes.CDLL(os.environ.get("HEDDLE_CUDA_DRIVER", "libcuda.so.1"))


@pytest.fixture
def gpu(request):
    """The first CUDA device. The stand-in's complaints, such as of an early free, fail the test."""
    try:
        first = cuda.Device(0)
    except heddle.Error:
        if STAND_IN:
            raise
        pytest.skip("Python's CUDA tests: there is no GPU, and no stand-in")
    first.set_current()
    complaints = request.getfixturevalue("driver").standin_complaints if STAND_IN else int
    before = complaints()
    yield first
    heddle.sync()
    assert complaints() == before


@pytest.fixture
def stand_in(gpu, driver):
    """For tests that need work to wait until it is asked for, and so to be surely still pending."""
    if not STAND_IN:
        pytest.skip("Python's tests of the stand-in: this is a real GPU")
    return driver


def pytest_terminal_summary(terminalreporter):
    """The lines that `cargo xtask test` collects."""
    stats = terminalreporter.stats
    for why in {
        report.longrepr[2].removeprefix("Skipped: ") for report in stats.get("skipped", [])
    }:
        terminalreporter.write_line(f"skipped: {why}")
    passed = len(stats.get("passed", []))
    failed = len(stats.get("failed", []) + stats.get("error", []))
    verdict = "FAILED" if failed else "ok"
    terminalreporter.write_line(f"test result: {verdict}. {passed} passed; {failed} failed")
