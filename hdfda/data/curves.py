"""The container of observations that all of hdfda starts from."""

import numbers
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda import plotting
from hdfda.arrays import check_size
from hdfda.data import covariates, layouts, transforms
from hdfda.data.ordering import canonical_order, offsets_of, picked
from hdfda.data.sample import Sample
from hdfda.data.subjects import Subject
from hdfda.errors import DataError, HdfdaError, HdfdaWarning
from hdfda.results.base import Result
from hdfda.results.clock import Clock, on_clock, typed_times
from hdfda.results.history import History
from hdfda.results.labels import Labels, as_labels, listing, locate, position
from hdfda.results.wording import counted, counted_range, time_range

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Result):
    """Noisy observations of p variables on n subjects, each curve at its own times.

    Build one with `hdfda.read` or a ``from_`` method, which check and sort the observations.

    Attributes
    ----------
    subjects, variables : Index
        Labels in natural order. The variables of a wide table are in column order.
    times, values : ndarray of shape (n_observations,)
        Sorted by variable, subject, time, value, replicate and censoring, so the input's order
        leaves no trace.
    offsets : ndarray of shape (p * n + 1,)
        The curve of variable j and subject i starts at ``offsets[j * n + i]``.
    dropped : dict
        How many observations of the input were left out, by reason.
    history : History
        How the observations were read and transformed.
    censored : int8 ndarray of shape (n_observations,), or None
        -1 where the truth is at or below `values`, 1 where it is at or above, and 0 where it is
        exact. None if no value is past a limit.
    replicate : ndarray of shape (n_observations,), or None
        Each observation's position in `replicates`. None if the data have no replicates.
    replicates : Index or None
        Labels of the replicates within subjects, such as trials, in natural order.
    covariates : DataFrame
        Indexed by `subjects`, with the columns that describe them, such as arm, age and sex.
    visit_covariates : DataFrame
        A row a visit: subject, time, replicate if there are any, and the columns that change
        within a subject and are no measurements, such as a dose. No rows if there are none.
    """

    subjects: pd.Index
    variables: pd.Index
    times: np.ndarray
    values: np.ndarray
    offsets: np.ndarray
    dropped: Mapping[str, int] = field(default_factory=dict)
    history: History = field(default_factory=History)
    censored: np.ndarray | None = None
    replicate: np.ndarray | None = None
    replicates: pd.Index | None = None
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    visit_covariates: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        if self.censored is not None and not self.censored.any():
            object.__setattr__(self, "censored", None)
        table, visits = self.covariates, self.visit_covariates
        if not len(table.columns):
            object.__setattr__(self, "covariates", pd.DataFrame(index=self.subjects))
        elif not table.index.identical(self.subjects):
            object.__setattr__(self, "covariates", table.reindex(self.subjects))
        keys = covariates.visit_keys(self)
        if len(visits.columns) <= len(keys) or visits.empty:
            object.__setattr__(self, "visit_covariates", covariates.no_visits(self))
        super().__post_init__()

    @classmethod
    def from_long(
        cls,
        table: pd.DataFrame,
        subject: Hashable = "subject",
        variable: Hashable = "variable",
        time: Hashable = "time",
        value: Hashable = "value",
        replicate: Hashable | None = "replicate",
        censored: Hashable | None = "censored",
    ) -> "Curves":
        """Build curves from a table with one observation a row.

        Rows with a missing time or value are dropped, with a warning that counts them. Dates
        and durations become days; `hdfda.read` takes a table too, and has more options.

        Parameters
        ----------
        table : DataFrame
        subject, variable, time, value : label
            The names of those columns.
        replicate, censored : label or None
            The column that labels the trials within a subject, and one that holds -1, 0 or 1 as the
            attribute does. Under their default names they may be absent, and None ignores them.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> import pandas as pd
        >>> table = pd.DataFrame({"id": [1, 1, 2], "time": [0, 7, 1], "value": [11, 12, 9]})
        >>> hdfda.Curves.from_long(table.assign(variable="hb"), subject="id").counts.tolist()
        [[2], [1]]
        """
        names = subject, variable, time, value
        replicate = layouts.optional_column(table, replicate, "replicate", names)
        censored = layouts.optional_column(table, censored, "censored", names)
        table, history = _in_days(table, time, replicate)
        sides = None if censored is None else layouts.limit_sides(table, censored, subject)
        return cls.from_rows(layouts.long_rows(table, *names, replicate, sides), history)

    @classmethod
    def from_wide(
        cls,
        table: pd.DataFrame,
        subject: Hashable = "subject",
        time: Hashable = "time",
        variables: Labels | None = None,
        replicate: Hashable | None = "replicate",
    ) -> "Curves":
        """Build curves from a table with one visit a row and one variable a column.

        Parameters
        ----------
        table : DataFrame
            An empty cell is "not observed".
        subject, time : label
            The names of those columns.
        variables : labels, optional
            The columns of measurements. By default all the others.
        replicate : label or None
            As in `from_long`.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> import pandas as pd
        >>> table = pd.DataFrame({"subject": 1, "time": [0, 7], "hb": [11, 12], "crp": [4, None]})
        >>> hdfda.Curves.from_wide(table).counts.tolist()
        [[2, 1]]
        """
        taken = [subject, time, *([] if variables is None else as_labels(variables))]
        replicate = layouts.optional_column(table, replicate, "replicate", taken)
        table, history = _in_days(table, time, replicate)
        return cls.from_rows(layouts.wide_rows(table, subject, time, variables, replicate), history)

    @classmethod
    def from_array(
        cls,
        values: ArrayLike,
        times: ArrayLike,
        subjects: Labels | None = None,
        variables: Labels | None = None,
    ) -> "Curves":
        """Build curves from an array in which NaN is "not observed".

        Parameters
        ----------
        values : array of shape (n, p, T), or (n, T) for one variable
        times : array of shape (T,), (n, T) or (n, p, T)
        subjects, variables : sequence, optional
            Labels along the first two axes, 0, 1, ... by default. The result is sorted by them.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.Curves.from_array([[1, 2], [3, float("nan")]], times=[0, 7])
        >>> curves.counts.tolist()
        [[2], [1]]
        """
        return cls.from_rows(layouts.array_rows(values, times, subjects, variables))

    @classmethod
    def from_lists(
        cls,
        Ly: Sequence[ArrayLike] | Mapping[Hashable, Sequence[ArrayLike]],
        Lt: Sequence[ArrayLike] | Mapping[Hashable, Sequence[ArrayLike]],
        subjects: Labels | None = None,
    ) -> "Curves":
        """Build curves from fdapace's layout.

        Parameters
        ----------
        Ly, Lt : list of n arrays, or dict of such lists by variable
            Each subject's values and times. One list `Lt` may serve all the variables.
        subjects : sequence, optional
            Labels of the lists' entries, 0, 1, ... by default.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> hdfda.Curves.from_lists(Ly=[[1.5, 2.5], [3.0]], Lt=[[0, 7], [2]]).domain
        (0.0, 7.0)
        """
        return cls.from_rows(layouts.list_rows(Ly, Lt, subjects))

    @classmethod
    def from_rows(cls, rows: layouts.Rows, history: History | None = None) -> "Curves":
        """Check and sort observations. Every other constructor ends here.

        Parameters
        ----------
        rows : Rows
            The labels of the subjects and the variables; and each observation's positions among
            those, its time and its value.
        history : History, optional
            How they were read.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> import numpy as np, pandas as pd
        >>> from hdfda.data.layouts import Rows
        >>> first, times, values = np.zeros(2, int), np.array([7.0, 0.0]), np.array([12.0, 11.0])
        >>> rows = Rows(pd.Index(["a"]), pd.Index(["hb"]), first, first, times, values)
        >>> hdfda.Curves.from_rows(rows).values.tolist()
        [11.0, 12.0]
        """
        subjects, variables, subject, variable, times, values, censored, replicate, trials = rows
        check_size(
            "The index of curves by subject and variable",
            (len(subjects), len(variables)),
            "Check that the subject and variable columns are the right ones.",
        )
        infinite = np.isinf(times) | np.isinf(values)
        if infinite.any():
            i = np.argmax(infinite)
            raise DataError(
                f"Variable {listing([variables[variable[i]]])}, subject "
                f"{listing([subjects[subject[i]]])} has an infinite entry (time {times[i]:g}, "
                f"value {values[i]:g}). Correct it, or mark it as missing with NaN."
            )
        no_value = np.isnan(values)
        missing = {"missing value": no_value, "missing time": np.isnan(times) & ~no_value}
        keep = ~(no_value | missing["missing time"])
        if not keep.any():
            raise DataError("The data are empty: no observation has both a time and a value.")
        dropped = {reason: int(lost.sum()) for reason, lost in missing.items() if lost.any()}
        if dropped:
            warnings.warn(f"Dropped {_describe(dropped)}.", HdfdaWarning, stacklevel=3)

        curve = variable.astype(np.int32) * len(subjects) + subject  # check_size bounds it
        keys = [key for key in (times, values, replicate, censored) if key is not None]
        if dropped:
            curve, keys = curve[keep], [key[keep] for key in keys]
        order = canonical_order(curve, keys)
        order = np.flatnonzero(keep)[order] if dropped else order
        return cls(
            subjects.rename("subject"),
            variables.rename("variable"),
            times.take(order),
            values.take(order),
            offsets_of(np.bincount(curve, minlength=len(subjects) * len(variables))),
            dropped,
            history or History(),
            picked(censored, order),
            picked(replicate, order),
            None if trials is None else trials.rename("replicate"),
        )

    @cached_property
    def domain(self) -> tuple[float, float]:
        """The first and the last observed time."""
        return float(self.times.min()), float(self.times.max())

    @property
    def counts(self) -> np.ndarray:
        """Observations in each curve, of shape (n, p)."""
        return np.diff(self.offsets).reshape(len(self.variables), -1).T

    @property
    def observation_subjects(self) -> np.ndarray:
        """The position of each observation's subject, of shape (n_observations,)."""
        return np.repeat(np.arange(len(self.offsets) - 1) % len(self), np.diff(self.offsets))

    def sample(self, j: int) -> Sample:
        """The observations of one variable, as plain arrays.

        Parameters
        ----------
        j : int
            The variable's position, from 0.

        Returns
        -------
        Sample
            With each observation's subject, as a position, and its time and value.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.Curves.from_array([[1, 2], [3, 4]], times=[0, 7])
        >>> curves.sample(0).subject.tolist()
        [0, 0, 1, 1]
        """
        n = len(self.subjects)
        offsets = self.offsets[j * n : (j + 1) * n + 1]
        rows = slice(offsets[0], offsets[-1])
        subject = np.repeat(np.arange(n), np.diff(offsets))
        marks = picked(self.censored, rows), picked(self.replicate, rows)
        return Sample(n, subject, self.times[rows], self.values[rows], *marks)

    def where(self, keep: np.ndarray) -> "Curves":
        """Keep some of the observations.

        Parameters
        ----------
        keep : boolean array of shape (n_observations,)
            In the order of `times` and `values`.

        Returns
        -------
        Curves
            With the same subjects, variables and replicates, even those left with no observation.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.Curves.from_array([[1, 2], [3, 4]], times=[0, 7])
        >>> curves.where(curves.values > 2).counts.tolist()
        [[0], [2]]
        """
        keep = np.asarray(keep)
        if keep.dtype != bool or keep.shape != self.times.shape:
            raise HdfdaError(
                f"keep has {keep.dtype} entries and shape {keep.shape}. Give a boolean for each "
                f"of the {len(self.times):,} observations, such as curves.values > 0."
            )
        if not keep.any():
            raise DataError("The selection is empty: those curves hold no observation.")
        return replace(
            self,
            times=self.times[keep],
            values=self.values[keep],
            offsets=offsets_of(keep)[self.offsets],
            dropped={},
            history=replace(self.history, notes=()),
            censored=picked(self.censored, keep),
            replicate=picked(self.replicate, keep),
        )

    def select(
        self,
        subjects: Labels | None = None,
        variables: Labels | None = None,
        times: tuple[float, float] | None = None,
    ) -> "Curves":
        """Keep some subjects, variables or times, in their present order.

        Parameters
        ----------
        subjects, variables : labels, optional
            By default all.
        times : (float, float), optional
            The first and the last time, both included. A subject with no observation between them
            stays, with absent curves.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> early = hdfda.datasets.pbcseq().select([1, 2], ["bili"], times=(0, 200))
        >>> early.times.tolist()
        [0.0, 192.0, 0.0, 182.0]
        """
        rows = _marked(self.subjects, subjects, "subject")
        columns = _marked(self.variables, variables, "variable")
        chosen = np.outer(columns, rows).ravel()
        keep = np.repeat(chosen, np.diff(self.offsets))
        if times is not None:
            if np.shape(times) != (2,) or np.asarray(times).dtype.kind not in "iuf":
                raise HdfdaError(f"times must be a first and a last number, not {times!r}.")
            keep &= (self.times >= times[0]) & (self.times <= times[1])
        kept = self.where(keep)
        offsets = offsets_of(np.diff(kept.offsets)[chosen])
        return replace(
            kept,
            subjects=self.subjects[rows],
            variables=self.variables[columns],
            offsets=offsets,
            visit_covariates=covariates.selected_visits(self, self.subjects[rows], times),
        )

    def with_covariates(self, table: pd.DataFrame | pd.Series) -> "Curves":
        """Add columns to `covariates`, in place of any that have their names.

        Parameters
        ----------
        table : DataFrame or Series
            Indexed by subject, or with a column "subject". It needs a row for every subject of the
            curves, and its other rows are left out.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> hdfda.datasets.pbcseq().with_covariates(people[["age", "sex"]]).covariates.shape
        (312, 2)
        """
        return covariates.attach(self, table)

    def by_subject(self) -> pd.Series:
        """A column named "curves" with a cell a subject, to put beside outcomes and covariates.

        `hdfda.FPCATransformer` takes any rows of it.

        Examples
        --------
        >>> import hdfda
        >>> table = hdfda.datasets.subjects("pbcseq").join(hdfda.datasets.pbcseq().by_subject())
        >>> table.loc[7, "curves"]
        <curves of 7>
        """
        cells = [Subject(self, i) for i in range(len(self))]
        return pd.Series(cells, self.subjects, dtype=object, name="curves")

    def log(self, variables: Labels | None = None, offset: float = 0.0) -> "Curves":
        """Take natural logarithms: log(value + offset).

        A limit is transformed with the values, and stays a limit.

        Parameters
        ----------
        variables : labels, optional
            By default all.
        offset : float
            Added first, such as 1 for counts with zeros.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> hdfda.datasets.pbcseq().log("bili", offset=1).label("bili")
        'log(bili + 1)'
        """
        return transforms.log(self, _marked(self.variables, variables, "variable"), offset)

    def prevalent(self, share: float = 0.1) -> "Curves":
        """Keep the variables that are often present.

        Parameters
        ----------
        share : float
            The least share of a variable's observations that are not zero. A value below a
            detection limit counts as zero.

        Returns
        -------
        Curves

        Examples
        --------
        >>> import hdfda
        >>> counts = [[[5, 0, 2, 1], [0, 0, 0, 1]]]
        >>> curves = hdfda.Curves.from_array(counts, range(4), variables=["common", "rare"])
        >>> curves.prevalent(0.5).variables.tolist()
        ['common']
        """
        return transforms.prevalent(self, share)

    def clr(self, offset: float = 0.5) -> "Curves":
        """Take centred log ratios: log(value + offset), less its mean over a sample's variables.

        A sample is one subject, time and replicate. It must have every variable once, with an
        exact value that is not negative.

        Parameters
        ----------
        offset : float
            Added first, so that a zero has a logarithm.

        Returns
        -------
        Curves

        References
        ----------
        Aitchison (1982). The statistical analysis of compositional data. Journal of the Royal
        Statistical Society B, 44, 139-177.

        Examples
        --------
        >>> import hdfda
        >>> hdfda.Curves.from_array([[[1], [4]]], times=[0]).clr(offset=0).values.round(3).tolist()
        [-0.693, 0.693]
        """
        return transforms.clr(self, offset)

    def rescale_time(self) -> "Curves":
        """Map each variable's own range of times to [0, 1], to put them all on one clock.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.Curves.from_array([[1, 2], [3, 4]], times=[0, 7])
        >>> curves.rescale_time().domain
        (0.0, 1.0)
        """
        return transforms.rescale_time(self)

    def transformed_like(self, other: Result) -> "Curves":
        """Repeat the transformations of other curves, in their order and with their settings.

        Parameters
        ----------
        other : Curves or a fitted result

        Returns
        -------
        Curves
            After a prevalence filter or log ratios, with only the variables of `other`. Log ratios
            need all the variables that they were taken over, even those dropped later.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq()
        >>> old, new = curves.select(range(1, 301)).log("bili"), curves.select(range(301, 313))
        >>> new.transformed_like(old).label("bili")
        'log bili'
        """
        return transforms.repeat(self, curves_behind(other))

    def check_comparable(self, fitted: "Curves") -> None:
        """Refuse times that have another unit or origin than a model's, and warn of other scales.

        Parameters
        ----------
        fitted : Curves
            Those that the model was fitted to.

        Examples
        --------
        >>> import hdfda
        >>> weeks = hdfda.read(hdfda.datasets.path("pbcseq"), time_unit="weeks")
        >>> weeks.check_comparable(hdfda.datasets.pbcseq())
        Traceback (most recent call last):
        hdfda.errors.DataError: These curves count weeks, but the model counts days. ...
        """
        own, other = self.history.clock, fitted.history.clock
        pairs = [(own.unit, other.unit), (own.origin, other.origin)]
        if any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise DataError(
                f"These curves count {own}, but the model counts {other}. Read them with "
                "hdfda.read(path, like=model)."
            )
        transforms.warn_of_other_scales(self, fitted)

    def to_long(self) -> pd.DataFrame:
        """One row an observation, with the columns subject, variable, time and value.

        The columns replicate and censored follow, if the data have those.

        Examples
        --------
        >>> import hdfda
        >>> hdfda.datasets.pbcseq().to_long().head(2)
           subject variable   time  value
        0        1  albumin    0.0   2.60
        1        1  albumin  192.0   2.94
        """
        labels = {
            "subject": self.subjects[self.observation_subjects],
            "variable": self.variables.repeat(np.diff(self.offsets[:: len(self)])),
        }
        table = pd.DataFrame({**labels, "time": self.times, "value": self.values})
        if self.replicates is not None:
            table["replicate"] = self.replicates[self.replicate]
        if self.censored is not None:
            table["censored"] = self.censored
        return table

    def summary(self) -> pd.DataFrame:
        """One row a variable: who has it, when, and the range of its values.

        If some values are past a limit, the column censored counts them.

        Examples
        --------
        >>> import hdfda
        >>> hdfda.datasets.pbcseq().summary().loc["chol", ["subjects", "observations"]].tolist()
        [304, 1124]
        """
        counts = self.counts
        sizes = {"subjects": np.count_nonzero(counts, axis=0), "observations": counts.sum(axis=0)}
        if self.censored is not None:
            sizes["censored"] = np.diff(offsets_of(self.censored != 0)[self.offsets[:: len(self)]])
        seen = sizes["observations"] > 0
        starts = self.offsets[: -1 : len(self)][seen]
        ends = {
            "first_time": np.minimum.reduceat(self.times, starts),
            "last_time": np.maximum.reduceat(self.times, starts),
            "least": np.minimum.reduceat(self.values, starts),
            "greatest": np.maximum.reduceat(self.values, starts),
        }
        return pd.DataFrame(sizes, self.variables).join(pd.DataFrame(ends, self.variables[seen]))

    def plot(
        self,
        variables: Labels | None = None,
        subjects: Labels | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw the observations of some variables, and join those of some subjects.

        Parameters
        ----------
        variables : labels, optional
            By default the first few.
        subjects : labels, optional
            These get a legend. By default five are joined, whose averages run from low to high.
        ax : Axes, optional
            Where to draw one panel. By default a new figure holds them all.

        Returns
        -------
        Figure

        Examples
        --------
        >>> import hdfda
        >>> figure = hdfda.datasets.pbcseq().plot("bili", subjects=[2, 7])
        """
        chosen = None if subjects is None else locate(self.subjects, subjects, "subject")

        def draw(name: Hashable, ax: "Axes") -> object:
            own, ax = self.sample(position(self.variables, name)), self._panel(ax, name)
            if not len(own):
                return plotting.note(ax, "never observed")
            levels = np.bincount(own.subject, own.values, len(self)) / np.maximum(own.counts, 1)
            joined = plotting.typical_subjects(levels, own.counts) if chosen is None else chosen
            names = [] if chosen is None else self.subjects[chosen].tolist()
            return plotting.observations(ax, own.subject, own.times, own.values, joined, names)

        return self._each(draw, variables, ax)

    @cached_property
    def variable_positions(self) -> dict[Hashable, int]:
        """Each variable's position.

        Threads may share this. An Index that one thread is still hashing hides labels from others.
        """
        return {name: j for j, name in enumerate(self.variables)}

    def place(self, observation: int) -> str:
        """Name the variable, subject and time of an observation, for a message.

        Parameters
        ----------
        observation : int
            Its position in `times` and `values`.

        Returns
        -------
        str

        Examples
        --------
        >>> import hdfda
        >>> hdfda.datasets.pbcseq().place(1)
        "variable 'albumin', subject 1, time 192"
        """
        curve = int(np.searchsorted(self.offsets, observation, side="right")) - 1
        j, i = divmod(curve, len(self.subjects))
        place = (
            f"variable {listing([self.variables[j]])}, subject {listing([self.subjects[i]])}, "
            f"time {self.times[observation]:.10g}"
        )
        if self.replicates is None or self.replicate is None:
            return place
        return f"{place}, replicate {listing([self.replicates[self.replicate[observation]]])}"

    @property
    def _history(self) -> History:  # type: ignore[override]
        return self.history

    # These two let scikit-learn split curves by subject.
    def __len__(self) -> int:
        return len(self.subjects)

    def __getitem__(self, place: int) -> Subject:
        if not isinstance(place, numbers.Integral):
            raise HdfdaError(
                f"curves[i] takes the position of one subject, not {place!r}. Pick by label "
                "with curves.select(subjects=..., variables=...)."
            )
        return Subject(self, range(len(self))[place])

    def __repr__(self) -> str:
        counts = self.counts
        seen = counts[counts > 0]
        lines = [
            f"Curves: {counted(len(self.subjects), 'subject')}, "
            f"{counted(len(self.variables), 'variable')}, "
            f"{counted(len(self.times), 'observation')} "
            f"at times {time_range(*self.domain)}",
            f"  variables: {listing(self.variables)}",
            f"  {counted_range(seen, 'point')} a curve (median {np.median(seen):g}); "
            f"{counts.size - seen.size:,} of {counts.size:,} curves absent",
        ]
        if self.replicates is not None:
            number = counted(len(self.replicates), "replicate")
            lines.append(f"  {number}: {listing(self.replicates)}")
        if self.censored is not None:
            below, above = (np.count_nonzero(self.censored == side) for side in (-1, 1))
            lines.append(f"  {counted(below, 'value')} below a limit, and {above:,} above one")
        by_visit = self.visit_covariates.columns.drop(covariates.visit_keys(self))
        for kind, names in [("subject", self.covariates.columns), ("visit", by_visit)]:
            if len(names):
                lines.append(f"  covariates by {kind}: {listing(names)}")
        if self.dropped:
            lines.append(f"  dropped {_describe(self.dropped)}")
        return "\n".join(lines + [f"  {line}" for line in self.history.lines()])


def curves_behind(result: Any) -> Curves:
    """The curves that a result was fitted to, or `result` itself if it is curves."""
    found = [result]
    for part in found:  # grows as it goes, so the search is level by level
        if isinstance(part, Curves):
            return part
        if is_dataclass(part):
            found += [vars(part).get(own.name) for own in fields(part)]
    raise HdfdaError(f"Give Curves or a fitted model, not a {type(result).__name__}.")


def _in_days(table: Any, time: Hashable, replicate: Hashable | None) -> tuple[Any, History]:
    """The table with its dates or durations as days, and the record of that."""
    named = {"time": time, "replicate": replicate}
    history = History(columns={role: own for role, own in named.items() if isinstance(own, str)})
    column = table.get(time) if isinstance(table, pd.DataFrame) else None
    if not isinstance(column, pd.Series) or column.dtype.kind not in "mM" or not column.count():
        return table, history
    table = table.copy()
    table[time], clock = on_clock(typed_times(column), None, Clock())
    return table, replace(history, clock=clock)


def _describe(dropped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
    return f"{sum(dropped.values()):,} observation(s) ({reasons})"


def _marked(known: pd.Index, wanted: Any, kind: str) -> np.ndarray:
    marks = np.full(len(known), wanted is None)
    if wanted is not None:
        marks[locate(known, wanted, kind)] = True
    return marks
