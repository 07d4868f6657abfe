"""The entry point of screening, which applies the three checks in turn."""

from collections.abc import Sequence

import numpy as np

from hdfda.data.curves import Curves
from hdfda.data.screening.copies import copied_rows
from hdfda.data.screening.result import (
    COPY,
    FAR_OUT,
    KEPT,
    SPIKE,
    STRAY_TIME,
    WHOLE_CURVE,
    Screening,
)
from hdfda.data.screening.times import stray_rows
from hdfda.data.screening.values import Limits
from hdfda.errors import HdfdaError


def screen(
    curves: Curves,
    limits: Sequence[Limits | None] | None = None,
    domain: tuple[float, float] | None = None,
) -> Screening:
    """Set aside copied rows, visits at stray times, and values that everything speaks against.

    Parameters
    ----------
    curves : Curves
    limits : sequence of Limits or None, optional
        One a variable, from the screening of other subjects. New subjects are judged by these,
        and their times are not judged. By default the limits are learnt from `curves`.
    domain : (float, float), optional
        Times that the user vouches for. None within them is stray.

    Returns
    -------
    Screening
    """
    if limits is not None and len(limits) != len(curves.variables):
        raise HdfdaError(
            f"limits has {len(limits)} entries for {len(curves.variables)} variables. Give one "
            "for each variable, or None where it has none."
        )
    reasons = np.zeros(len(curves.times), np.int8)
    reasons[copied_rows(curves)] = COPY
    rest = curves.where(reasons == KEPT) if reasons.any() else curves
    if limits is None and len(strays := stray_rows(rest, domain)):
        reasons[np.flatnonzero(reasons == KEPT)[strays]] = STRAY_TIME
        rest = curves.where(reasons == KEPT)
    if limits is None:
        limits = [Limits.of(rest.sample(j)) for j in range(len(curves.variables))]
    reasons[reasons == KEPT] = _judge_values(rest, limits)
    return Screening(curves, reasons if reasons.any() else None, tuple(limits))


def _judge_values(curves: Curves, limits: Sequence[Limits | None]) -> np.ndarray:
    """The reason to doubt each value, or `KEPT`; shape (n_observations,)."""
    reasons = np.zeros(len(curves.times), np.int8)
    starts = curves.offsets[:: len(curves.subjects)]
    visits, spikes = [], []
    for j, own in enumerate(limits):
        values = curves.values[starts[j] : starts[j + 1]]
        if own is None or not (is_extreme := own.is_extreme(values)).any():
            continue
        sample, rows = curves.sample(j), np.flatnonzero(is_extreme)
        subject, is_absurd = sample.subject[rows], own.is_absurd(values[rows])
        extreme, absurd = (
            np.bincount(who, minlength=sample.n_subjects) for who in (subject, subject[is_absurd])
        )
        is_whole = (extreme == sample.counts) & (2 * absurd >= extreme) & (extreme > 1)
        found = np.select(
            [is_whole[subject], is_absurd, own.is_spike(sample, rows)],
            [WHOLE_CURVE, FAR_OUT, SPIKE],
            KEPT,
        )
        is_witness = found <= SPIKE
        if sample.censored is not None:
            found[sample.censored[rows] != 0] = KEPT
        reasons[starts[j] + rows] = found
        # Complex numbers are an exact key of subject and time.
        visit = subject + 1j * sample.times[rows]
        visits.append(np.unique(visit[is_witness]))
        spikes.append((starts[j] + rows[found == SPIKE], visit[found == SPIKE]))
    if visits:
        known, n_tests = np.unique(np.concatenate(visits), return_counts=True)
        for rows, visit in spikes:
            reasons[rows[n_tests[np.searchsorted(known, visit)] > 1]] = KEPT
    return reasons
