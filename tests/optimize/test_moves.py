"""The moves against plain references, since the core draws in bulk and by short approximations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotrade.optimize import Optimizer


def assert_same_distribution(ours, reference):
    """Kolmogorov and Smirnov's test, at a level of about one in a thousand."""
    ours, reference = np.sort(ours, axis=None), np.sort(reference, axis=None)
    probes = reference[:: len(reference) // 1000]
    gap = ours.searchsorted(probes) / len(ours) - reference.searchsorted(probes) / len(reference)
    assert abs(gap).max() < 1.95 * np.sqrt(1 / len(ours) + 1 / len(reference))


def second_generation(optimizer):
    """The candidates after a first generation that its first row won."""
    first = optimizer.ask()
    optimizer.tell(-np.arange(len(first)))
    return optimizer.ask()


def test_the_first_generation_is_uniform():
    for method in ("cla", "ans", "sdsm"):
        points = Optimizer(method, [2] * 200, 5, population=500).ask()
        assert_same_distribution(points, np.linspace(2, 5, 10**6))


@pytest.mark.parametrize("sigma", [1, 4, 8, 20])
def test_the_bell_is_cut_to_the_bounds_before_drawing(sigma):
    points = second_generation(
        Optimizer("poes", [0] * 1001, 1, 0, 200, start=0.1, parents=1, mutation=0.3, sigma=sigma)
    )
    rng = np.random.default_rng(0)
    shares = rng.normal(size=400_000) / min(sigma, 8.583864105157389)
    shares = np.where(abs(shares) >= 1, np.sign(shares) * rng.random(len(shares)), shares)
    assert_same_distribution(points, 0.1 + shares * np.where(shares < 0, 0.1, 0.3))
    assert ((points - 0.1) ** 4).mean() == pytest.approx(
        ((shares * np.where(shares < 0, 0.1, 0.3)) ** 4).mean(), rel=0.06
    )
    for lag in (1, 8, 16, 32):  # draws that share a stream or a radius
        assert abs(np.corrcoef(points.flat[lag:], points.flat[:-lag])[0, 1]) < 0.01


def test_social_groups_draw_by_a_power():
    points = second_generation(Optimizer("esg", [-5] * 1000, 5, 0, 200, start=0, groups=1))
    v = np.linspace(-1, 1, 10**6)
    assert_same_distribution(points[1:], np.sign(v) * abs(v) ** 10)


def test_locks_are_copied_mixed_and_turned_at_their_rates():
    optimizer = Optimizer("cla", [0] * 20_000, 99_999_999, step=1, population=5)
    pool = optimizer.ask().astype(int)
    locks = second_generation(optimizer).astype(int)
    assert (locks[:, None] == pool).mean(axis=(0, 2)) == pytest.approx([0.16] * 5, abs=0.005)

    places = 10 ** np.arange(8)
    digits, pool_digits = locks[..., None] // places % 10, pool[..., None] // places % 10
    foreign = (digits[:, None] != pool_digits).all(axis=1)
    assert foreign.mean() == pytest.approx(0.2 * 0.03 * 0.9**5, rel=0.07)
    # A mixed lock takes each disc from a member drawn anew: two discs agree with one only by luck.
    mixed = (locks[:, None] != pool).all(axis=1)
    agrees = (digits == pool_digits[0])[mixed]
    assert agrees.mean(axis=0) == pytest.approx([0.97 * 0.28 + 0.003] * 8, abs=0.012)
    assert abs(np.corrcoef(agrees.T) - np.eye(8)).max() < 0.03


def test_fewer_discs_make_a_coarser_lock():
    points = second_generation(Optimizer("cla", [0] * 50, 99, discs=2))
    assert np.unique(points).tolist() == list(range(100))


@given(st.integers(1, 12), st.integers(1, 8), st.integers(1, 6), st.integers(0, 99))
def test_parents_are_the_best_within_their_lifespan_and_the_older_win_ties(
    parents, population, lifespan, seed
):
    # Without mutation, each coordinate of a child shows which parents it can have come from.
    optimizer = Optimizer(
        "poes", [0] * 400, 1, 0, population, seed, parents=parents, lifespan=lifespan, mutation=0
    )
    rng, pool = np.random.default_rng(seed), []
    for generation in range(8):
        points, values = optimizer.ask(), rng.integers(0, 4, population)
        if pool:
            inherited = points[:, None] == np.array([point for *_, point in pool])
            assert inherited.any(axis=1).all()
            assert inherited.mean(axis=(0, 2)).min() > 0.4 / len(pool)
        optimizer.tell(values)
        pool = [member for member in pool if generation - member[1] < lifespan]
        pool += [(value, generation, point) for value, point in zip(values, points, strict=True)]
        pool = sorted(pool, key=lambda member: -member[0])[:parents]
