from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

LONGEST_PERIOD: int

def run(
    indicator: int,
    periods: Sequence[int],
    method: int,
    inputs: Sequence[_Floats],
    outputs: Sequence[_Floats],
    /,
) -> bool: ...
def applied_prices(
    kind: int, open: _Floats, high: _Floats, low: _Floats, close: _Floats, /
) -> _Floats: ...
