"""Finds the effects that symbols share, and for each of them the symbols that have it.

An effect is sought on the rows of all the symbols together. Symbols that move together repeat each
other's noise. So the evidence is weighed against the variance of the sum over the symbols at each
time. A symbol then takes the effect only if its own rows make that likely. A symbol that takes no
effect gets exactly the model that it would get alone.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.market.times import merged
from neurotrade.market.validation import Floats, Seconds
from neurotrade.strategies.forecaster import search
from neurotrade.strategies.forecaster.effects import Terms
from neurotrade.strategies.forecaster.problem import Problem
from neurotrade.strategies.forecaster.screening import Grid, Screening, Term, as_terms
from neurotrade.strategies.forecaster.search import Shared
from neurotrade.strategies.forecaster.targets import RowScores

_NONE = (0.7, 0.8, 0.9)  # for each shared effect, the prior chance that it is absent
_WEAKER = 0.5  # the prior size of a shared effect, relative to a symbol's own effect
_SHARES = np.array([0.01, 0.2, 0.55, 0.97])  # of the symbols that have an effect,
_SHARE_PRIORS = np.array([0.4, 0.1, 0.1, 0.4])  # and their prior chances
_SIZES = np.geomspace(0.5, 30, 40)  # in the symbols that have it, relative to the mean over all
_SPREAD = 0.3  # of an effect's size among the symbols that have it, as a share of that size
_CLEAR = 5.0  # the t-statistic from which a symbol's own search does as well without the others
_ALIKE = 0.3  # the least correlation of an effect's terms with its strongest
_NEGLIGIBLE = 0.01  # as a share of the strongest term


def comparable(markets: Mapping[str, Bars]) -> list[list[str]]:
    """Groups the symbols by timeframe, because a term means the same only within one."""
    groups: dict[int, list[str]] = {}
    for name, bars in markets.items():
        groups.setdefault(bars.timeframe, []).append(name)
    return list(groups.values())


def shared_effects(problems: Sequence[Problem], clocks: Sequence[Seconds]) -> list[Shared]:
    """What each symbol takes from the pool. `clocks` have the time of each row."""
    if len(problems) < 2:
        return [search.ALONE] * len(problems)
    scores = [problem.targets.scores() for problem in problems]
    shares, bins = np.max([problem.priors for problem in problems], axis=0), problems[0].bins
    grid = Grid.of(shares)
    screenings = [Screening.of(*one, grid) for one in zip(problems, scores, strict=True)]
    found = [search.ALONE._replace(screening=one) for one in screenings]
    if not (shortlist := Screening.joined(screenings).shortlist(bins.levels, shares)):
        return found
    listed, priors = list(shortlist), np.array([prior for prior, _ in shortlist.values()])
    terms = as_terms(bins, listed)
    sums = [problem.products(terms, *one) for problem, one in zip(problems, scores, strict=True)]
    products, fits = map(np.array, zip(*sums, strict=True))  # the first axis of both is the symbol
    pooled = products.sum(axis=0)
    totals = [one.weight.sum(dtype=float) for one in scores]
    variances = _WEAKER**2 * np.dot(totals, [problem.variances for problem in problems])

    def likeliest(noises: Floats, none: float) -> tuple[Floats, float]:
        return search.single_effects(pooled, fits.sum(axis=0), noises, priors, variances, [none])

    # The true noise takes a pass over the rows, and it can only weaken the evidence.
    if likeliest(np.ones(len(listed)), _NONE[0])[1] < 0.5:
        return found
    noises = _variances(problems, scores, clocks, terms) / np.maximum(np.diag(pooled), 1e-9)
    for none in _NONE:
        effect, chance = likeliest(np.maximum(noises, 1), none)
        if chance < 0.5:
            break
        effect = _one_kind(effect, pooled)
        shown = np.einsum("sij,j->si", products, effect)
        weights = np.maximum(np.einsum("si,i->s", shown, effect), 1e-9)
        slopes = np.einsum("si,i->s", fits, effect) / weights
        has_it, sizes = _memberships(slopes, weights)
        fits = fits - (has_it * sizes)[:, None] * shown
        members = np.flatnonzero(chance * has_it >= 0.5).tolist()
        helped = [p for p in members if members[1:] and slopes[p] ** 2 * weights[p] < _CLEAR**2]
        for place in helped:
            more = dict(zip(listed, has_it[place] * sizes[place] * effect, strict=True))
            found[place] = _with(found[place], more, chance * has_it[place], {*members} - {place})
    return found


def _variances(
    problems: Sequence[Problem],
    scores: Sequence[RowScores],
    clocks: Sequence[Seconds],
    terms: Terms,
) -> Floats:
    """The variance of each term's fit over all the symbols."""
    times = merged(clocks)
    sums = np.zeros((len(times), len(terms.signals)), np.float32)
    for problem, (score, _), clock in zip(problems, scores, clocks, strict=True):
        slots = times.searchsorted(clock)
        for rows, values in problem.values(terms):
            sums[slots[rows]] += values * score[rows, None]
    return np.einsum("tj,tj->j", sums, sums, dtype=float)


def _one_kind(effect: Floats, products: Floats) -> Floats:
    """Keeps only the terms that resemble the effect's strongest term. Otherwise a mix of two
    symbols' own effects would look like an effect that they share.
    """
    lengths = np.sqrt(np.diag(products))
    sizes = np.abs(effect) * lengths
    alike = np.abs(products[top := sizes.argmax()]) >= _ALIKE * lengths * lengths[top]
    return effect * (alike & (sizes >= _NEGLIGIBLE * sizes[top]))


def _memberships(slopes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each symbol, the chance that it has an effect, and how strongly if it does.

    slopes: each symbol's regression slope on the effect. Their variances are 1 / `weights`.
    """
    sizes = _SIZES[:, None]  # the axes are (shares, sizes, symbols)
    spread = (_SPREAD * sizes) ** 2 * weights
    ratios = weights * (slopes**2 - (slopes - sizes) ** 2 / (1 + spread)) / 2 - np.log1p(spread) / 2
    with_it = np.log(_SHARES)[:, None, None] + ratios
    either = np.logaddexp(with_it, np.log1p(-_SHARES)[:, None, None])
    # The prior is conditional on at least one symbol having the effect.
    odds = either.sum(axis=2) + np.log(_SHARE_PRIORS / (1 - (1 - _SHARES) ** len(slopes)))[:, None]
    chances = np.exp(odds - odds.max())
    chances = (chances / chances.sum())[:, :, None] * np.exp(with_it - either)
    own = sizes + (slopes - sizes) * spread / (1 + spread)
    has_it = chances.sum(axis=(0, 1))
    return has_it, (chances * own).sum(axis=(0, 1)) / np.maximum(has_it, 1e-300)


def _with(shared: Shared, more: Mapping[Term, float], chance: float, others: set[int]) -> Shared:
    coefficients = dict(shared.coefficients)
    for term, size in more.items():
        if size:
            coefficients[term] = coefficients.get(term, 0.0) + size
    return Shared(coefficients, max(shared.chance, chance), shared.others | others)
