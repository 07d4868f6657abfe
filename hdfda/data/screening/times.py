"""Stray times: a few visits far beyond all the others, such as one with a mistyped year."""

import numpy as np

from hdfda.data.curves import Curves

_VOUCHING_SUBJECTS = 5  # a time that so many subjects reach is part of the design
_MOST_STRAYS = 0.02  # as a share of the observations
_LEAST_GAP = 2.0  # times the span of the other visits
_BEYOND_THE_TAIL = 1.5


def stray_rows(curves: Curves, domain: tuple[float, float] | None) -> np.ndarray:
    """Positions of the observations at stray times, which lie outside any stated `domain`."""
    times, is_seen = curves.times, curves.counts > 0
    if np.count_nonzero(is_seen.any(axis=1)) < 2 * _VOUCHING_SUBJECTS:
        return np.zeros(0, np.intp)

    def vouched(rows: np.ndarray, sign: int) -> float:
        """The farthest time that enough subjects reach, from each curve's end at `rows`."""
        ends = sign * times.take(rows, mode="clip").reshape(is_seen.T.shape)
        farthest = ends.max(axis=0, where=is_seen.T, initial=-np.inf)
        return sign * float(np.sort(farthest)[-_VOUCHING_SUBJECTS])

    first, last = vouched(curves.offsets[:-1], -1), vouched(curves.offsets[1:] - 1, 1)
    if domain is not None:
        first, last = min(first, domain[0]), max(last, domain[1])
    # Each end is judged against the span of the rest, which strays at the other end must not swell.
    is_stray = _beyond_a_gap(times, first, last) | _beyond_a_gap(-times, -last, -first)
    return np.flatnonzero(is_stray)


def _beyond_a_gap(times: np.ndarray, first: float, last: float) -> np.ndarray:
    """Whether each time lies past a gap after `last` that the thinning of visits cannot explain."""
    if first < last and times.max() - last > _LEAST_GAP * (last - first):
        ordered = np.sort(times)
        start = int(np.searchsorted(ordered, last, side="right"))
        rows = np.arange(max(start, len(times) - int(_MOST_STRAYS * len(times))), len(times))
        for row in rows[np.diff(ordered)[rows - 1] > _LEAST_GAP * (ordered[rows - 1] - first)]:
            middle, late, edge = ordered[[row // 2, 9 * row // 10, row - 1]]
            # In a long tail, the last of the others is itself many times as far out as most.
            tail = (edge - middle) / (late - middle) if late > middle else 1.0
            if ordered[row] - middle > _BEYOND_THE_TAIL * tail * (edge - middle):
                return times > edge
    return np.zeros(len(times), dtype=bool)
