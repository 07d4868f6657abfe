"""What curves and all results share: labels in the data's terms, and a view for notebooks."""

from collections.abc import Callable, Hashable
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from hdfda import plotting
from hdfda.errors import NoSubjectsError
from hdfda.plotting.layout import LONGEST_LABEL
from hdfda.plotting.notebook import Shown
from hdfda.results.headers import is_date_name, unit_in_header
from hdfda.results.history import History
from hdfda.results.labels import locate
from hdfda.results.wording import counted, time_format

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_ROWS = 10
_SHOWN_COLUMNS = 10


class Result(Shown):
    """A frozen result. A notebook shows its repr, over the first rows of its main table."""

    _history = History()

    @property
    def time_label(self) -> str:
        """The name of the time axis, with its unit if that is known, such as "time (days)"."""
        name, clock = self._history.columns.get("time", "time"), self._history.clock
        if self._history.time_ranges:
            return "time (rescaled to 0 to 1)"
        if clock.origin:
            return str(clock)
        named = unit_in_header(name)
        if clock.unit in (None, named):
            return name
        return f"{'time' if named or is_date_name(name) else name} ({clock.unit})"

    @cached_property
    def n_subjects(self: Any) -> int:
        """The number of subjects, which a model that was saved without them knows too."""
        return len(self.subjects)

    def label(self, variable: Hashable) -> str:
        """The name of a variable on the scale that it is analysed on.

        Parameters
        ----------
        variable : label

        Returns
        -------
        str

        Examples
        --------
        >>> import hdfda
        >>> hdfda.datasets.pbcseq().log("bili").label("bili")
        'log bili'
        """
        return self._history.label(variable)

    def labelled_like(self, whole: "Result") -> Self:
        """Let a result that holds no curves name its variables and times as another does.

        Parameters
        ----------
        whole : Curves or a result

        Returns
        -------
        Result
            This one, which is changed in place.

        Examples
        --------
        >>> import hdfda
        >>> from hdfda.results.base import Result
        >>> Result().labelled_like(hdfda.datasets.pbcseq()).time_label
        'time (days)'
        """
        vars(self)["_history"] = whole._history
        return self

    @property
    def _sizes(self: Any) -> str:
        variables, subjects = len(self.variables), self.n_subjects
        return f"{counted(variables, 'variable')} of {counted(subjects, 'subject')}"

    def _title(self, variable: Hashable) -> str:
        """The label of a variable where a bare number would be read as a quantity."""
        name = self.label(variable)
        return f"variable {name}" if name.replace(".", "", 1).isdigit() else name

    def _panel(self, ax: "Axes | None", variable: Hashable, y: str | None = None) -> "Axes":
        """A panel of one variable over time; by default of its values."""
        title = self._title(variable)
        if y is None:
            y = title if len(title) <= LONGEST_LABEL else self._history.label(variable, "value")
        return plotting.panel(ax, title, self.time_label, y)

    def _each(
        self: Any, draw: Callable[[Hashable, "Axes"], object], variables: Any, ax: "Axes | None"
    ) -> "Figure":
        """A panel for each of some variables; by default the first few, or the first on `ax`."""
        known = self.variables
        wanted = None if variables is None else known[locate(known, variables, "variable")]
        return plotting.each(draw, known, wanted, ax)

    def _overview(self) -> pd.DataFrame | None:
        """The main table, which must be cheap."""
        return self.summary() if hasattr(self, "summary") else None

    def _details_html(self) -> str:
        try:
            table = self._overview()
        except NoSubjectsError:
            table = None
        if table is None or not len(table):
            return ""
        shown = table.iloc[:_SHOWN_ROWS, :_SHOWN_COLUMNS]
        size = f"{counted(len(table), 'row')} and {counted(table.shape[1], 'column')}"
        note = "" if shown.shape == table.shape else f"<p><small>The start of {size}</small></p>"
        times = [name for name in ("first_time", "last_time") if name in shown]
        formats: Any = dict.fromkeys(times, time_format(shown[times].to_numpy(float)))
        html = shown.to_html(border=0, na_rep="", float_format="{:.4g}".format, formatters=formats)
        return html + note


class Derived(Result):
    """A result with the subjects and variables of the attribute that `_origin` names."""

    _origin: ClassVar[str]

    @property
    def subjects(self) -> pd.Index:
        """Labels of the subjects."""
        return self._parent.subjects

    @cached_property
    def n_subjects(self) -> int:
        """The number of subjects, which a model that was saved without them knows too."""
        return self._parent.n_subjects

    @property
    def variables(self) -> pd.Index:
        """Labels of the variables."""
        return self._parent.variables

    @property
    def _history(self) -> History:  # type: ignore[override]
        return self._parent._history

    @property
    def _parent(self) -> Any:
        return attrgetter(self._origin)(self)


class OnGrid(Derived):
    """A result whose functions of time are on the grid of its origin."""

    @property
    def grid(self) -> np.ndarray:
        """The times that functions are given at, of shape (R,)."""
        return self._parent.grid
