import runpy
from pathlib import Path

import numpy as np


def test_the_mountain_car_reaches_the_flag():
    names = runpy.run_path(Path(__file__).parents[2] / "examples/mountain_car.py")
    assert names["trajectories"].returns.mean() < 30
    assert np.mean(names["returns"]) > 80
