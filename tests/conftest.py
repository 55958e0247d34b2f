from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public dumps and suites beside the checkout, read in place."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(params=["reference", "fast"])
def run(request):
    """`run(program, *inputs)`, on each engine in turn."""
    if request.param == "fast":
        return lambda program, *inputs: program.compile()(*inputs)
    return lambda program, *inputs: program.run(*inputs)
