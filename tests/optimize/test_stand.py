"""The test functions, and each method's scores on them."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy import pi

import neurotrade as nt
from neurotrade.optimize import TestFunction, maximize

SURFACES = ("hilly", "forest", "megacity")

# An independent implementation's mean scores: each surface at 10, 50 and 1,000 dimensions.
MEASURED = {
    "ans": [[0.949, 0.873, 0.406], [0.994, 0.945, 0.365], [0.759, 0.670, 0.208]],
    "cla": [[0.938, 0.860, 0.381], [0.988, 0.915, 0.316], [0.672, 0.661, 0.191]],
    "amom": [[0.908, 0.843, 0.457], [0.984, 0.928, 0.467], [0.575, 0.607, 0.248]],
    "poes": [[0.945, 0.880, 0.397], [0.975, 0.875, 0.320], [0.700, 0.623, 0.187]],
    "cta": [[0.958, 0.866, 0.274], [0.990, 0.861, 0.340], [0.797, 0.564, 0.105]],
    "teta": [[0.888, 0.811, 0.309], [0.983, 0.889, 0.298], [0.715, 0.690, 0.171]],
    "sdsm": [[0.935, 0.854, 0.361], [0.982, 0.869, 0.286], [0.756, 0.618, 0.175]],
    "esg": [[0.967, 0.785, 0.309], [0.988, 0.803, 0.233], [0.833, 0.580, 0.118]],
}
TOLERANCE = np.array([[0.08, 0.07, 0.03], [0.07, 0.07, 0.03], [0.15, 0.07, 0.03]])


@cache
def scores(method, dimensions):
    functions = [TestFunction(name, dimensions) for name in SURFACES]
    return [
        np.mean([maximize(f, f.lower, f.upper, method, seed=seed).value for seed in range(10)])
        for f in functions
    ]


@pytest.mark.parametrize("method", MEASURED)
def test_scores_at_10_and_50_dimensions(method):
    ours = np.transpose([scores(method, 10), scores(method, 50)])
    np.testing.assert_array_less(abs(ours - np.array(MEASURED[method])[:, :2]), TOLERANCE[:, :2])


@pytest.mark.slow
@pytest.mark.parametrize("method", MEASURED)
def test_all_scores_and_their_total(method):
    errors = np.transpose([scores(method, size) for size in (10, 50, 1000)]) - MEASURED[method]
    np.testing.assert_array_less(abs(errors), TOLERANCE)
    assert abs(errors.sum()) < 0.2


@pytest.mark.parametrize(
    ("name", "x", "y", "value"),
    [
        ("hilly", 0, 0, 0.1425825),
        ("hilly", 0.5, -0.5, 0.6674122),
        ("hilly", -1.48090537, 0.62541118, 1),
        ("hilly", 1.32003614, 1.99937284, 0),
        ("forest", -42, -43.5, 0.2039239),
        ("forest", -40, -45, 0.1378342),
        ("forest", -13 * pi, 2 - 14 * pi, 1),
        ("forest", -42.29885737, -45.99561191, 0),
        ("megacity", -5, 0, 1 / 13),
        ("megacity", -6.2, 2.1, 3 / 13),
        ("megacity", -3, 2, 12 / 13),
        ("megacity", -pi, 2, 1),
        ("megacity", -9.5, -7.5, 0),
        ("rosenbrock", 1, 1, 0),
        ("rosenbrock", -1.2, 1, -24.2),
    ],
)
def test_sample_points(name, x, y, value):
    assert TestFunction(name, 2)([[x, y]])[0] == pytest.approx(value, abs=1e-7)


def test_a_surface_is_the_mean_over_pairs_and_zero_out_of_bounds():
    values = TestFunction("megacity", 4)([[-5, 0, -3, 2], [-5, 0, -3, 10.1], [-1.9, 0, -3, 2]])
    assert values == pytest.approx([0.5, 0, 0])


def test_functions_pickle():
    f = pickle.loads(pickle.dumps(TestFunction("Forest", 4)))
    assert f.lower.tolist() == [-43.5, -47.35] * 2
    assert f([[-42, -43.5] * 2])[0] == pytest.approx(0.2039239, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "dimensions", "message"),
    [("hily", 2, "Did you mean 'hilly'"), ("hilly", 3, "even"), ("hilly", 0, "dimensions")],
)
def test_bad_functions(name, dimensions, message):
    with pytest.raises(nt.InputError, match=message):
        TestFunction(name, dimensions)


@pytest.mark.parametrize(
    ("population", "message"),
    [
        (np.zeros(4), r"\(candidates, 4\), not \(4,\)"),
        (np.zeros((2, 3)), r"\(candidates, 4\), not \(2, 3\)"),
        ([[0, 0, 0, 0], [0]], "ragged"),
        ([[0, 0, 0, np.nan]], "finite"),
        ([list("abcd")], "finite numbers"),
        (np.broadcast_to(0.0, (2**36, 4)), "1 GiB"),
    ],
)
def test_an_objective_checks_its_population(population, message):
    with pytest.raises(nt.InputError, match=message):
        TestFunction("hilly", 4)(population)


def test_an_objective_takes_any_layout_and_no_candidates():
    f, points = TestFunction("hilly", 4), np.arange(-3, 3).repeat(4).reshape(4, 6).T
    assert f(points).tolist() == f(np.ascontiguousarray(points, dtype=float)).tolist()
    assert f(np.empty((0, 4))).shape == (0,)
