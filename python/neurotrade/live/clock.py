"""`Clock`: which bar a stream has seen last, and whether the next can follow it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.times import Time
from neurotrade.market.validation import Seconds
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

# One long step may be a gap, and one short step may be summer time. So only several odd steps in a
# row prove another timeframe. After a regular step it takes more, because thin markets have gaps.
_ODD_AT_FIRST, _ODD_LATER = 3, 12
# Gaps rarely repeat exactly and on round times, as H4 bars do. Such a step counts several times.
_FAR_LONGER, _ROUND_STEP_WEIGHT = 4, 6
_TOLERANCE = 0.1  # of the timeframe: months, and days around a change of the clocks

Odd = tuple[int, int]  # how many steps in a row were odd, and their common divisor
_EVEN: Odd = 0, 0


class Clock:
    """Times are seconds since 1970. A timeframe of 0 is not known, and any step will do."""

    def __init__(self, timeframe: int) -> None:
        self.timeframe = timeframe
        self.last: int | None = None
        self.following: int | None = None  # when the bar after the last was to open
        self._regular: int | None = None  # one timeframe after the last
        self._patience = _ODD_AT_FIRST
        self._odd = _EVEN

    def check(self, time: Time, next_time: Time | None) -> tuple[int, int]:
        """The times of a new bar and of the one after it. It changes nothing."""
        now = times.to_seconds(time)
        odd = _EVEN
        if now != self._regular and self.last is not None:
            odd = self._checked_step(self._odd, self.last, now, self._patience)
        if next_time is None:
            return now, now + (self.timeframe or now - (now if self.last is None else self.last))
        if (following := times.to_seconds(next_time)) <= now:
            raise InputError(f"next_time must be later than {times.format_time(now)}.")
        if following - now != self.timeframe:
            patience = _ODD_LATER if now == self._regular else self._patience
            self._checked_step(odd, now, following, patience)
        return now, following

    def advance(self, now: int, following: int) -> None:
        if now == self._regular:
            self._odd, self._patience = _EVEN, _ODD_LATER
        elif self.last is not None:
            self._odd = self._odd_after(self._odd, self.last, now)
        self.last, self.following, self._regular = now, following, now + self.timeframe

    def check_many(self, seconds: Seconds) -> int:
        """Refuse rising times that are of another timeframe, and count those that it has seen."""
        seen = 0 if self.last is None else int(seconds.searchsorted(self.last, "right"))
        if self.last is not None and seen < len(seconds):
            self._check_step(self.last, int(seconds[seen]))
        steps, length = np.diff(seconds), self.timeframe
        if not (length and len(steps)):
            return seen
        for row in np.flatnonzero((2 * steps <= length) & (seconds[1:] % length != 0))[:1]:
            self._check_step(*seconds[row : row + 2].tolist())
        right, usual = np.abs(steps - length) <= _TOLERANCE * length, times.infer_timeframe(seconds)
        if len(steps) >= self._patience and (usual < (1 - _TOLERANCE) * length or not right.any()):
            raise InputError(
                f"These bars are {times.timeframe_name(usual)}, but the model was trained on "
                f"another timeframe, {times.timeframe_name(length)}. Give bars of that timeframe."
            )
        return seen

    def advance_over(self, seconds: Seconds, following: int) -> None:
        """As `advance` for each of the times that `check_many` has passed."""
        for now in seconds[-_ODD_LATER - 1 :].tolist():
            self.advance(now, following)

    def to_json(self) -> dict[str, Any]:
        odd = {"odd_steps": self._odd[0], "odd_divisor": self._odd[1], "patience": self._patience}
        return {"last": self.last, "following": self.following, **odd}

    def restore(self, stored: Mapping[str, Any]) -> None:
        if stored["last"] is not None:
            self.advance(*(times.to_seconds(stored[name]) for name in ("last", "following")))
        steps, divisor, self._patience = (
            checks.whole_number(name, stored[name])
            for name in ("odd_steps", "odd_divisor", "patience")
        )
        self._odd = steps, divisor

    def _check_step(self, last: int, now: int) -> None:
        if now <= last:
            raise InputError(
                f"The bar of {times.format_time(now)} is not later than the last one, of "
                f"{times.format_time(last)}. Give each closed bar once, oldest first."
            )
        # A session that opens at 9:30 begins with a short bar, after which the times are round.
        if 2 * (now - last) <= self.timeframe and now % self.timeframe:
            raise self._other_timeframe(last, now)

    def _checked_step(self, odd: Odd, last: int, now: int, patience: int) -> Odd:
        self._check_step(last, now)
        if (odd := self._odd_after(odd, last, now))[0] >= patience:
            raise self._other_timeframe(last, now)
        return odd

    def _odd_after(self, odd: Odd, last: int, now: int) -> Odd:
        (count, divisor), step = odd, now - last
        if not self.timeframe or abs(step - self.timeframe) <= _TOLERANCE * self.timeframe:
            return _EVEN
        if step == divisor >= _FAR_LONGER * self.timeframe and not now % min(step, times.DAY):
            return count + _ROUND_STEP_WEIGHT, step
        shared = math.gcd(divisor, step)
        longer = shared > (1 + _TOLERANCE) * self.timeframe
        return (count + 1, shared) if longer or step == divisor else (1, step)

    def _other_timeframe(self, last: int, now: int) -> InputError:
        return InputError(
            f"The bar of {times.format_time(now)} follows that of {times.format_time(last)}, but "
            f"the model was trained on another timeframe, {times.timeframe_name(self.timeframe)}. "
            "Give bars of that timeframe."
        )
