import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).parents[2] / "shared"

# A shell's background job ignores Ctrl-C, and the tests that press it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

_PATIENT = settings(deadline=None, suppress_health_check=list(HealthCheck), print_blob=True)
settings.register_profile("quick", _PATIENT, max_examples=30, derandomize=True)
settings.register_profile("fuzz", _PATIENT, max_examples=100, derandomize=False)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of public dumps and suites beside the checkout, read in place."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def materialize(shared):
    """`materialize(folder, *flags)` writes IREE's ResNet50 there, with seeded weights."""
    script = [sys.executable, shared / "resnet50/materialize.py"]
    return lambda *arguments: subprocess.run([*script, *arguments], check=True)


@pytest.fixture(params=["reference", "fast"])
def run(request):
    """`run(program, *inputs)`, on each engine in turn."""
    if request.param == "fast":
        return lambda program, *inputs: program.compile()(*inputs)
    return lambda program, *inputs: program.run(*inputs)
