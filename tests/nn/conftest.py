import numpy as np
import pytest


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    """Runs the test on both devices."""
    if request.param == "opencl":
        request.getfixturevalue("opencl")
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
