import numpy as np
import pytest


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    """Runs the test on both devices."""
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
