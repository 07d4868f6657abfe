"""A fitted model of the risk of an event."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hdfda import plotting
from hdfda.data.curves import Curves
from hdfda.data.status import set_aside_lines
from hdfda.errors import HdfdaError, check_level, check_type
from hdfda.model.result import Model
from hdfda.plotting import outcomes as drawing
from hdfda.regression import measures as judging
from hdfda.regression.inputs import Covariates, rows_of
from hdfda.regression.survival.follow_up import (
    COMPETING,
    EVENT,
    check_window,
    has_started,
    is_followed,
)
from hdfda.regression.survival.hazards import Hazards
from hdfda.regression.survival.landmarks import TERMS, known_at
from hdfda.regression.survival.validation import (
    Fold,
    held_out_table,
    measures_of,
    risks_by_curves,
    tasks_of,
)
from hdfda.regression.wording import described, selection_line
from hdfda.results.base import Derived
from hdfda.results.labels import Labels, listing, locate
from hdfda.results.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_RATIOS, _MOST_SUBJECTS = 30, 6


@dataclass(frozen=True, eq=False, repr=False)
class Survival(Derived):
    """The risk of an event within any horizon, given a subject's curves up to any landmark.

    Attributes
    ----------
    model : Model
        Of the curves.
    outcome : str
        The name of the event.
    outcomes : DataFrame
        By subject: entry, time, status (0 censored, 1 the event, 2 a competing one), unit and fold.
    covariates : Covariates
    coded : ndarray of shape (n, c)
        The subjects' covariates.
    hazards : Hazards
    span : (float, float)
        When follow-up starts and ends.
    effects : DataFrame
        What `hazard_ratios` is made from.
    importance, recording : ndarray of shape (p,)
        The standard deviation of the log hazard ratio from each variable's values, and from its
        being recorded.
    tried : DataFrame
        Each setting's cross-validated loss for an event; empty if the penalty was given.
    converged : bool
    landmarks : ndarray
    horizon : float
        Where the model is judged by default.
    folds : tuple of Fold
    instability : ndarray of shape (3,)
    predictions, measures : DataFrame
        The default `held_out` and `performance`. Without folds, the second is None.
    """

    model: Model
    outcome: str
    outcomes: pd.DataFrame
    covariates: Covariates
    coded: np.ndarray
    hazards: Hazards
    span: tuple[float, float]
    effects: pd.DataFrame
    importance: np.ndarray
    recording: np.ndarray
    tried: pd.DataFrame
    converged: bool
    landmarks: np.ndarray
    horizon: float
    folds: tuple[Fold, ...]
    instability: np.ndarray
    predictions: pd.DataFrame
    measures: pd.DataFrame | None

    _origin = "model"

    @property
    def subjects(self) -> pd.Index:
        """Labels of the subjects who were followed."""
        return self.outcomes.index

    @cached_property
    def n_subjects(self) -> int:
        """The number of subjects who were followed."""
        return len(self.outcomes)

    @cached_property
    def n_events(self) -> tuple[int, int]:
        """The number of events, and that of competing ones."""
        status = self.outcomes["status"]
        return int((status == EVENT).sum()), int((status == COMPETING).sum())

    @property
    def selected(self) -> pd.Index:
        """Labels of the variables in the event's hazard, by their values or being recorded."""
        return self.variables[self.importance + self.recording > 0]

    def predict(
        self,
        curves: Curves,
        landmark: float | pd.Series,
        horizon: float,
        covariates: pd.DataFrame | None = None,
        *,
        outside: str = "error",
    ) -> pd.Series:
        """Each subject's chance of the event in ``(landmark, landmark + horizon]``.

        That is given no event by the landmark, and the observations up to and at it.

        Parameters
        ----------
        curves : Curves
            What they hold after the landmark is not used.
        landmark : float, or Series by subject
        horizon : float
        covariates : DataFrame, optional
            Indexed by subject, if the model has any. By default those that the curves hold.
        outside : {"error", "clip", "drop"}
            What to do with an observation from before the fitted times.

        Returns
        -------
        Series
            Indexed by subject.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=0)
        >>> (risk.predict(curves.select([1, 7]), landmark=365, horizon=1096) > 0.5).to_dict()
        {1: True, 7: False}
        """
        check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
        if isinstance(landmark, pd.Series):
            landmark = rows_of(landmark, curves.subjects, "landmark")
        elif np.ndim(landmark):
            raise HdfdaError("landmark is one time, or a Series by subject. See also by_visit().")
        check_window(landmark, horizon, self.span)
        landmarks = np.broadcast_to(np.asarray(landmark, float), len(curves))
        risks = self._risks(curves, landmarks, horizon, covariates, outside)
        return pd.Series(risks, curves.subjects, name="risk")

    def by_visit(
        self,
        curves: Curves,
        horizon: float | None = None,
        covariates: pd.DataFrame | None = None,
        *,
        outside: str = "error",
    ) -> pd.DataFrame:
        """The risks of `predict`, with each of a subject's visits as the landmark in turn.

        Parameters
        ----------
        curves : Curves
        horizon : float, optional
            By default the model's `horizon`.
        covariates, outside
            As for `predict`.

        Returns
        -------
        DataFrame
            With the columns subject, landmark and risk. A visit so late that the horizon passes the
            end of follow-up has no row, nor has one before its start.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=0)
        >>> risk.by_visit(curves.select([1]), horizon=365)["landmark"].tolist()
        [0.0, 192.0]
        """
        check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
        horizon = self.horizon if horizon is None else horizon
        check_window(self.span[0], horizon, self.span)
        visits = pd.DataFrame({"subject": curves.observation_subjects, "landmark": curves.times})
        visits = visits.drop_duplicates()
        visits = visits[has_started(visits["landmark"], self.span)]
        visits = visits[is_followed(visits["landmark"], horizon, self.span)]
        if not len(visits):
            check_window(curves.times, horizon, self.span)  # which says why
        visits = visits.sort_values(["subject", "landmark"], ignore_index=True).assign(risk=0.0)
        for _, own in visits.groupby(visits.groupby("subject").cumcount()):
            landmarks = np.full(len(curves), -np.inf)
            landmarks[own["subject"]] = own["landmark"]
            visits.loc[own.index, "risk"] = self._risks(
                curves, landmarks, horizon, covariates, outside
            )
        return visits.assign(subject=curves.subjects[visits["subject"]])

    def hazard_ratios(self, level: float = 0.95) -> pd.DataFrame:
        """The event's hazard ratios, each adjusted for the rest of the model.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.

        Returns
        -------
        DataFrame
            A row for each covariate, each variable's value, and any other term that was selected.
            ``hazard_ratio`` is that of ``compared`` against ``reference``, with the term's own
            penalty lifted, and ``lower`` and ``upper`` are its limits. ``in_model`` is the ratio
            that predictions use. Values are in the data's units, and one standard deviation apart
            on the latent scale. A slope, history or bend is in standard deviations.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=0)
        >>> bool(risk.hazard_ratios().loc[("bili", "value"), "lower"] > 1)
        True
        """
        from scipy.special import ndtri

        check_level(level)
        table = self.effects.set_index(["name", "term"])
        logs, reach = table["log_ratio"], ndtri(0.5 + level / 2) * table["error"]
        columns = {"hazard_ratio": logs, "lower": logs - reach, "upper": logs + reach}
        ratios = pd.DataFrame(columns | {"in_model": table["in_model"]}).clip(-700, 700)
        return pd.concat([table[["reference", "compared"]], np.exp(ratios)], axis=1)

    def summary(self) -> pd.DataFrame:
        """One row a variable: the importance of its values, and that of its being recorded.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=0)
        >>> risk.summary()["selected"].to_dict()
        {'bili': True}
        """
        table = self.model.status.to_frame().assign(
            selected=self.variables.isin(self.selected),
            importance=self.importance,
            recording=self.recording,
        )
        return table.iloc[np.lexsort([-self.recording, -self.importance])]

    def held_out(
        self, landmarks: ArrayLike | None = None, horizon: float | None = None
    ) -> pd.DataFrame:
        """The risks of those at risk at each landmark, from models that never saw their fold.

        Parameters
        ----------
        landmarks : float or sequence of float, optional
        horizon : float, optional
            When the risks are predicted, and for how long. By default as given to `survival`.

        Returns
        -------
        DataFrame
            Indexed by subject, with the columns landmark; observed, which is 1 for the event within
            the horizon; weight, for censoring; predicted, by_last_values, by_covariates; and fold.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=2)
        >>> len(risk.held_out(landmarks=365, horizon=1096))  # still followed after a year
        290
        """
        self._check_folds()
        if landmarks is None and horizon is None:
            return self.predictions.copy()
        landmarks = self.landmarks if landmarks is None else landmarks
        check_window(landmarks, horizon := self.horizon if horizon is None else horizon, self.span)
        landmarks = np.unique(landmarks).astype(float)
        return held_out_table(self.folds, self.outcomes, self.coded, landmarks, horizon)

    def performance(
        self, landmarks: ArrayLike | None = None, horizon: float | None = None
    ) -> pd.DataFrame:
        """The accuracy of `held_out`, weighted for censoring and averaged over the landmarks.

        Parameters
        ----------
        landmarks : float or sequence of float, optional
        horizon : float, optional
            When the risks are predicted, and for how long. By default as given to `survival`.

        Returns
        -------
        DataFrame
            As from `Discriminant.performance`.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=2)
        >>> bool(risk.performance().loc[("roc_area", "curves"), "lower"] > 0.7)
        True
        """
        self._check_folds()
        if landmarks is None and horizon is None and self.measures is not None:
            return self.measures.copy()
        return measures_of(self.held_out(landmarks, horizon), self.outcomes, self.instability)

    def calibration(
        self, landmarks: ArrayLike | None = None, horizon: float | None = None
    ) -> pd.DataFrame:
        """The observed risk in each fifth of the `held_out` ones, with 95% intervals.

        Parameters
        ----------
        landmarks : float or sequence of float, optional
        horizon : float, optional
            When the risks are predicted, and for how long. By default as given to `survival`.

        Returns
        -------
        DataFrame
            With the columns count, predicted, observed, lower and upper.

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=2)
        >>> risk.calibration().shape
        (5, 5)
        """
        tasks = tasks_of(self.held_out(landmarks, horizon), self.outcomes)
        return judging.calibration_table(tasks, True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the hazard ratios of the terms in the model; if it has none, of the values.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=0)
        >>> ax = risk.plot()
        """
        table = self.hazard_ratios()
        if (is_used := table["in_model"] != 1).any():
            table = table[is_used]
        order = np.argsort(-abs(np.log(table["in_model"].to_numpy())), kind="stable")
        table = table.iloc[order[:_MOST_RATIOS]]
        labels = [
            self._term_label(name, term, *row)
            for (name, term), *row in table.iloc[:, :2].itertuples()
        ]
        ax = drawing.forest(
            ax, labels, table[["hazard_ratio", "lower", "upper"]].to_numpy(), self.outcome
        )
        if len(order) > _MOST_RATIOS:
            plotting.footnote(
                plotting.figure_of(ax), f"The largest {_MOST_RATIOS} of {len(order):,}."
            )
        return ax

    def plot_risk(
        self,
        curves: Curves,
        subjects: Labels | None = None,
        horizon: float | None = None,
        covariates: pd.DataFrame | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the risks of `by_visit`.

        Parameters
        ----------
        curves : Curves
        subjects : labels, optional
            By default the first six.
        horizon, covariates
            As for `by_visit`.
        ax : Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=0)
        >>> ax = risk.plot_risk(curves, subjects=[2, 4], horizon=365)
        """
        check_type("curves", curves, Curves, "hdfda.read or Curves.from_long")
        chosen = curves.subjects[:_MOST_SUBJECTS] if subjects is None else subjects
        horizon = self.horizon if horizon is None else horizon
        table = self.by_visit(curves.select(chosen), horizon, covariates).set_index("landmark")
        ax = plotting.panel(
            ax, self.outcome, self.time_label, f"risk within the next {horizon:.4g}"
        )
        return drawing.risk_steps(ax, list(table.groupby("subject", sort=False)["risk"]))

    def plot_calibration(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the observed risks of `calibration` against the predicted ones.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default on a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> import hdfda
        >>> curves = hdfda.datasets.pbcseq().select(variables=["bili"])
        >>> people = hdfda.datasets.subjects("pbcseq")
        >>> risk = hdfda.survival(curves, people["futime"], people["status"] == 2, folds=2)
        >>> ax = risk.plot_calibration()
        """
        return drawing.calibration(ax, self.calibration(), self.outcome)

    @property
    def window(self) -> str:
        """Where the model is judged by default, in words."""
        times = [f"{own:.6g}" for own in self.landmarks[:5]] + ["..."] * (len(self.landmarks) > 5)
        plural = "s" * (len(times) > 1)
        return f"a horizon of {self.horizon:.6g} from the landmark{plural} {', '.join(times)}"

    def _risks(
        self, curves: Curves, landmarks: np.ndarray, horizon: float, covariates: Any, outside: str
    ) -> np.ndarray:
        """Of the subjects whose (n,) `landmarks` are finite."""
        has_formula = self.model.design is not None
        if covariates is not None and not has_formula and not len(self.covariates.labels):
            raise HdfdaError("This model was fitted without covariates, so it cannot use any.")
        curves.check_comparable(self.model.curves)
        locate(self.variables, curves.variables, "fitted variable")
        subjects = np.flatnonzero(np.isfinite(landmarks))
        table = curves.covariates if covariates is None else covariates
        coded = self.covariates.columns(table, curves.subjects[subjects])
        known = known_at(
            self.model, curves, landmarks, table if has_formula else None, outside, self.span
        )
        return risks_by_curves(self.hazards, known, subjects, coded, horizon)

    def _check_folds(self) -> None:
        if self.measures is None:
            raise HdfdaError(
                "This model was fitted with folds=0, so nothing was held out. Fit it again with "
                "folds."
            )

    def _term_label(self, name: Any, term: str, reference: float, compared: float) -> str:
        if term not in TERMS:
            return str(name)
        what = f"{compared:.3g} against {reference:.3g}" if term == TERMS[0] else term
        return f"{self.label(name)}: {what}"

    def __repr__(self) -> str:
        table, (events, competing) = self.summary(), self.n_events
        lines = [
            f"Survival: {self.outcome}, from {counted(self.n_subjects, 'subject')} with "
            f"{counted(events, 'event')}" + f" and {competing:,} competing" * (competing > 0),
            selection_line(table) + ("" if self.converged else " (NOT converged)"),
        ]
        if len(self.covariates.labels):
            lines.append(f"  covariates {listing(self.covariates.labels)}")
        if self.measures is not None:
            lines.append(f"  for {self.window}:")
            lines += [f"  held-out {line}" for line in described(self.measures)]
        return "\n".join(lines + set_aside_lines(self.variables, self.model.statuses))
