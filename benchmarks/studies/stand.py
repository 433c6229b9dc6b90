"""Each optimizer on the test stand of A. Dik, beside his scores in MQL5 article 16992."""

import numpy as np

import neurotrade as nt
from harness.tables import Rows
from harness.workers import run_all

TESTS = [(name, size) for name in ("hilly", "forest", "megacity") for size in (10, 50, 1000)]
PUBLISHED = {
    "ans": [0.94948, 0.84776, 0.43857, 1, 0.92334, 0.39988, 0.70923, 0.63477, 0.23091],
    "cla": [0.95345, 0.87107, 0.37590, 0.98942, 0.91709, 0.31642, 0.79692, 0.69385, 0.19303],
    "amom": [0.90358, 0.84317, 0.46284, 0.99001, 0.92436, 0.46598, 0.56769, 0.59132, 0.23773],
    "poes": [0.92256, 0.88101, 0.40021, 0.97750, 0.87490, 0.31945, 0.67385, 0.62985, 0.18634],
    "cta": [0.95346, 0.86319, 0.27770, 0.99794, 0.85740, 0.33949, 0.88769, 0.56431, 0.10512],
    "teta": [0.91362, 0.82349, 0.31990, 0.97096, 0.89532, 0.29324, 0.73462, 0.68569, 0.16021],
    "sdsm": [0.93066, 0.85445, 0.39476, 0.99983, 0.89244, 0.19619, 0.72333, 0.61100, 0.10670],
    "esg": [0.99906, 0.79654, 0.35056, 1, 0.82863, 0.13102, 0.82333, 0.55300, 0.04725],
}


def score(method: str, name: str, dimensions: int) -> float:
    f = nt.optimize.TestFunction(name, dimensions)
    runs = [nt.optimize.maximize(f, f.lower, f.upper, method, seed=seed) for seed in range(10)]
    return np.mean([best.value for best in runs])


def scores() -> Rows:
    """Each cell is the mean best value of 10 runs, from 0 to 1. A run has 10,000 evaluations and
    the method's own population. A column names the function and its number of dimensions. The
    author's published scores are in brackets.
    """
    headings = [*(f"{name} {size}" for name, size in TESTS), "total"]
    for method in nt.optimize.METHODS:
        ours = run_all(score, ((method, *test) for test in TESTS))
        cells = [f"{value:.2f}" for value in (*ours, sum(ours))]
        if theirs := PUBLISHED.get(method):
            pairs = zip(cells, (*theirs, sum(theirs)), strict=True)
            cells = [f"{cell} ({value:.2f})" for cell, value in pairs]
        yield {"method": method} | dict(zip(headings, cells, strict=True))
