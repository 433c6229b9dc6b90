"""The native sums and the search against plain NumPy."""

import numpy as np
import pytest

from neurotrade._core import effects as core
from neurotrade._core.features import sides
from neurotrade.strategies.forecaster import screening, search
from neurotrade.strategies.forecaster.effects import Bins, Terms, quantiles_of
from neurotrade.strategies.forecaster.problem import InputTable, Problem
from neurotrade.strategies.forecaster.screening import Grid, Screening
from neurotrade.strategies.forecaster.shapes import shapes
from neurotrade.strategies.forecaster.targets import RowScores, Targets


def case(seed):
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(1, 5_000), rng.integers(3, 40)
    x, levels = rng.normal(size=(rows, width)).astype(np.float32), np.zeros(width, np.int32)
    levels[1], x[:, 1] = 24, rng.integers(24, size=rows) / 64
    x[:, 2] = rng.choice([-1, 0, 1], rows, p=[0.1, 0.8, 0.1])
    bins = Bins.of(quantiles_of(x), levels)
    found = np.where(levels, np.rint(x * 64), (x[:, None] > bins.edges).sum(axis=1)).astype(int)
    return rng, x, bins, found, *np.float32([rng.normal(size=rows), rng.random(rows)])


def problem_of(x, targets, bins, priors):
    return Problem(InputTable(None, x.shape, 0, [(slice(None), x)]), targets, bins, priors)


def every_term(x, bins, found, priors):
    """Each term with its values on the rows, and its prior chance."""
    alone, as_signal, as_condition = (priors / priors.sum(axis=0)).T
    yield (-1, -1, 0), np.ones(len(x)), 0.04
    for column, levels in enumerate(bins.levels.tolist()):
        yield (column, -1, 0), x[:, column], 0.68 * 0.75 * alone[column] * (not levels)
        share = 0.68 * alone[column] * (1 if levels else 0.25)
        for shape, (steps, chance) in enumerate(zip(*shapes(levels, True), strict=True)):
            yield (-1, column, shape), steps[found[:, column]], share * chance
        for signal in np.flatnonzero(as_signal * as_condition[column]):
            share = 0.32 * as_condition[column] * as_signal[signal]
            for shape, (steps, chance) in enumerate(zip(*shapes(levels, False), strict=True)):
                yield (
                    (signal, column, shape),
                    x[:, signal] * steps[found[:, column]],
                    share * chance,
                )


@pytest.mark.parametrize("seed", range(3))
def test_the_shortlist_has_the_terms_with_the_best_odds(isa, seed, monkeypatch):
    monkeypatch.setattr(screening, "_LEAST_ODDS", -12.0)
    rng, x, bins, found, score, weight = case(seed)
    priors = rng.random((x.shape[1], 3))
    priors[19:, 1] = priors[3:, 2] = priors[1, 1] = 0
    problem = problem_of(x, None, bins, priors)
    sums = Screening.of(problem, RowScores(score, weight), Grid.of(priors))
    shortlist, mixed = sums.shortlist(bins.levels, priors), (weight + score**2) / 2
    facts, odds = {}, {}
    for term, values, prior in every_term(x, bins, found, priors):
        if prior and (total := values**2 @ mixed):
            facts[term] = prior, total
            odds[term] = (values @ score) ** 2 / (2 * total) + np.log(prior)
    best = sorted(odds.values(), reverse=True)[:64]
    expected = [one for one in best if one > max(-12, best[0] - 12)]
    assert len(expected) > 20
    assert [odds[term] for term in shortlist] == pytest.approx(expected, abs=1e-3)
    np.testing.assert_allclose([*shortlist.values()], [facts[term] for term in shortlist], 1e-4)


def test_one_effect_among_unrelated_terms_follows_from_their_bayes_factors():
    fits, weights, priors = np.array([30.0, -25, 4]), np.array([100.0, 80, 90]), [0.2, 0.1, 0.7]
    variances, t = np.array([[2.0], [9], [50]]), fits / np.sqrt(weights)

    def density(variance):
        return np.exp(-(t**2) / (2 * variance)) / np.sqrt(variance)

    chances = 0.4 * np.outer([0.7, 0.27, 0.03], priors) * density(1 + variances) / density(1)
    chances /= chances.sum() + 0.6
    given = np.diag(weights), fits, np.ones(3), np.array(priors), variances.ravel(), [0.6]
    coefficients, chance = search.single_effects(*given)
    assert chance == pytest.approx(chances.sum())
    expected = (chances * variances / (1 + variances)).sum(axis=0) * fits / weights
    assert coefficients == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_terms_give_their_products_and_their_sum(isa, seed):
    rng, x, bins, found, score, weight = case(seed)
    signals, conditions = rng.integers(-1, x.shape[1], (2, count := rng.integers(1, 40)), np.int32)
    terms = Terms(signals, conditions, rng.normal(size=(count, 24)).astype(np.float32))
    values = np.c_[x, np.ones(len(x))][:, signals]
    values *= terms.steps[np.arange(count), np.c_[found, np.zeros(len(x), int)][:, conditions]]
    *upper, fits = core.products(bins, terms, x, score, weight).reshape(-1, count)
    expected = (values.T * weight) @ values
    np.testing.assert_allclose(np.triu(upper), np.triu(expected), 1e-4, 1e-2)
    np.testing.assert_allclose(fits, score @ values, 1e-4, 1e-2)
    np.testing.assert_allclose(core.values(bins, terms, x), values, 1e-6)
    np.testing.assert_allclose(core.forecasts(bins, terms, x), values.sum(axis=1), 1e-4, 1e-4)


def test_the_levels_of_a_rare_flag_have_bins_of_their_own():
    _, x, _, found, *_ = case(0)
    assert [set(found[x[:, 2] == level, 2]) for level in (-1, 0, 1)] == [{0}, {4}, {9}]


def searched(size, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(20_000, 30)).astype(np.float32)
    drift, ones = size * (x[:, 3] - 2 * x[:, 7] * (x[:, 11] > 0)), np.ones(len(x))
    targets = Targets(ones, drift + rng.normal(size=len(x)), ones, 6_240)
    bins = Bins.of(quantiles_of(x), np.zeros(30, np.int32))
    return search.search(problem_of(x, targets, bins, np.ones((30, 3)))), drift


def test_the_search_recovers_a_plain_and_a_conditional_effect():
    (effects, chance, forecasts), drift = searched(0.1, 0)
    assert np.std(forecasts - drift) < 0.2 * drift.std()
    assert chance > 0.99
    assert set(effects.inputs_used[:3]) == {3, 7, 11}


def test_noise_is_rarely_taken_for_an_effect():
    assert sum(searched(0, seed)[0].chance > 0.5 for seed in range(30)) <= 4


def test_thresholds_hold_between_entry_and_exit_and_wait_out_a_dear_hour():
    forecasts = np.array([0.5, 1.1, 0.3, 0.1, -0.1, -1.1, 1.5, 1.5, -0.5, -0.5, np.nan])
    surcharges = np.array([0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0.0])
    held = sides(0, core.band_signals(forecasts, surcharges, 1, 0.2))
    assert held.tolist() == [0, 1, 1, 0, 0, -1, 0, 1, 1, 0, 0]


def test_the_gains_of_many_thresholds_are_those_of_their_signals(isa):
    rng = np.random.default_rng(0)
    (forecasts, moves), costs = rng.normal(size=(2, 500)), rng.random((3, 500))
    surcharges, enter = rng.choice([0, 0, 0.7], 500), 2 * rng.random(11)
    leave, expected = enter * rng.uniform(-1, 0.4, 11), []
    for levels in zip(enter, leave, strict=True):
        held = sides(0, core.band_signals(forecasts, surcharges, *levels))
        before = np.r_[0, held[:-1]]
        paid = np.array([np.abs(held - before), before > 0, before < 0]) * costs
        expected.append(held @ moves - paid.sum())
    assert core.gains(forecasts, surcharges, enter, leave, moves, costs) == pytest.approx(expected)
