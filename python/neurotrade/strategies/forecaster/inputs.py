"""What a forecaster's learner sees: its features and a donor's outputs, scaled, with priors."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core.effects import LEVELS_PER_UNIT
from neurotrade.features import broad, listing
from neurotrade.features.feature import Feature, column
from neurotrade.features.library import TIME_PARTS
from neurotrade.features.listing import Features
from neurotrade.features.pipeline import Pipeline, pipeline_of
from neurotrade.features.scaler import Scaler
from neurotrade.market.validation import Floats

SCALED_LIMIT = 4

# Shares of the prior, as in a `Group`: for the user's inputs, and for the inputs derived from them.
_OWN, _DERIVED = (0.4, 0.25, 0.3), (0.1, 0.02, 0.0)
_MOST_CROSSED = 48  # of the user's inputs, since the time grows with their square
_LEVELS = dict(zip(TIME_PARTS, (24, 7, 32, 13, 31, 60, 168, 28), strict=True))


@dataclass(frozen=True, eq=False)
class Inputs:
    features: tuple[Feature, ...]
    priors: Floats  # (features + the donor's outputs, 3)
    levels: NDArray[np.int32]  # how many values a part of the calendar has; 0 for other inputs

    @functools.cached_property
    def pipeline(self) -> Pipeline:
        """The pipeline of a forecaster without a donor. Every fold asks for it many times."""
        return pipeline_of((*self.features, broad.USUAL_MOVE))

    @functools.cached_property
    def listed(self) -> Any:
        """The features as a file gives them back. A checkpoint holds thousands of models."""
        return json.loads(json.dumps(listing.to_json(self.features)))


@functools.lru_cache(maxsize=16)
def inputs_of(given: Features, market: bool, donated: int) -> Inputs:
    known = {feature.key: shares for feature, shares in broad.priors().items()}
    listed = [column(one) if isinstance(one, str) else one for one in given]
    listed = [*broad.market(), *(f for f in listed if f.key not in known)] if market else listed
    own = [one for one in listed if one.key not in known]
    derived = [made for one in own if one.operation == "column" for made in _made_from(one)]
    crossed = iter(range(len(own) + donated))

    def own_shares() -> Floats:
        return np.multiply(_OWN, (1, *[next(crossed) < _MOST_CROSSED] * 2)) / (len(own) + donated)

    shares = [known[one.key] if one.key in known else own_shares() for one in listed]
    shares += [
        np.multiply(_DERIVED, (1, len(own) <= _MOST_CROSSED / 4, 0)) / len(derived) for _ in derived
    ]
    shares += [own_shares() for _ in range(donated)]
    levels = np.zeros(len(shares), np.int32)
    for place, one in enumerate(listed):
        if one.operation == "calendar":
            levels[place] = _LEVELS[TIME_PARTS[one.parameters[0]]]
    priors = np.array(shares, float).reshape(-1, 3)
    priors[levels > 0, 1] = priors[levels > 32, 2] = 0
    return Inputs((*listed, *derived), priors, levels)


def scaler_for(sample: NDArray[np.float32], levels: NDArray[np.int32]) -> Scaler:
    scaler = Scaler.of(sample, SCALED_LIMIT, range(len(levels)))
    # If the sample's mean is near 0, the true mean is taken to be 0. An estimate would add noise.
    mean = np.where((np.abs(scaler.mean * scaler.factor) > 0.25) & (levels == 0), scaler.mean, 0)
    factor = np.where((levels > 0) & (scaler.factor > 0), 1 / LEVELS_PER_UNIT, scaler.factor)
    return Scaler(scaler.size, scaler.columns, mean, factor.astype(np.float32), SCALED_LIMIT)


def _made_from(own: Feature) -> Iterator[Feature]:
    """These make a column useful even if it is a level, such as another symbol's price."""
    yield (own - own.lag(1)).or_zero().named(f"change of {own}")
    yield (own - broad.running_mean(own, 8)).named(f"{own} less its mean")
    yield broad.running_mean(own, 24).named(f"mean of {own}")
    yield (own - broad.running_mean(own, 600)).lag(8).or_zero().named(f"{own} 8 bars earlier")
