"""Put values back into the gaps of the table that some curves were read from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.io.cells import Kind, read_numbers
from hdfda.io.covariates import plain, typed
from hdfda.io.groups import codes_of
from hdfda.io.reading import Content, Reading
from hdfda.results.labels import as_labels, listing

_MARKS = ("imputed", "lower", "upper")
_FORECAST = "forecast_time"


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table's `reading`, and the `content` and `curves` that it gave."""

    reading: Reading
    content: Content
    curves: Curves

    @cached_property
    def visits(self) -> pd.DataFrame:
        """The subject, time and any replicate of each row that has them, by the row's position."""
        known = {"subject": self.curves.subjects, "replicate": self.curves.replicates}
        table = pd.DataFrame({"time": self.content.visits["time"]})
        for name in self.content.visits.keys() - {"time"}:
            table[name] = _labels(self.content.visits[name], known[name])
        return table.dropna().infer_objects()

    def filled(self, gaps: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
        """The table with the `values` in its `gaps`, which have the columns of `hdfda.impute`.

        A wide table keeps its rows, and each variable with a gap gains three columns. A long one
        gains three columns, and a row for each gap that had none. A gap at a time that the table
        lacks gets a new row, at the end.
        """
        keys, columns = list(self.visits), self.reading.columns
        visits = self.visits.assign(row=self.visits.index).drop_duplicates(keys)
        gaps = gaps.assign(value=values).merge(visits, how="left", on=keys)
        table, is_new = self._cells, gaps["row"].isna().to_numpy()
        if is_new.any():
            later = gaps.loc[is_new, keys].drop_duplicates(ignore_index=True)
            rows = gaps[keys].merge(later.reset_index(), how="left")["index"] + len(table)
            gaps["row"] = gaps["row"].fillna(rows)
            table = pd.concat([table, self._later_rows(later, visits)], ignore_index=True)
        gaps["row"] = gaps["row"].astype(int)
        return (self._long if "variable" in columns else self._wide)(table, gaps)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        """The table, with numbers as numbers. Ids stay as they are written."""
        reading = self.reading
        cells = reading.cells.loc[:, reading.cells.columns != ""].reset_index(drop=True)
        if cells.columns.has_duplicates:
            twice = listing(cells.columns[cells.columns.duplicated()])
            raise DataError(f"Column {twice} occurs twice, so it cannot be filled. Rename one.")
        ids = [reading.columns.get(role) for role in ("subject", "site", "variable", "replicate")]
        texts = cells.loc[
            :, [name not in ids and x.dtype.kind in "OU" for name, x in cells.items()]
        ]
        numbers = typed(texts, reading.style).select_dtypes(float)
        whole = {name: plain(*pd.factorize(own)[::-1]) for name, own in numbers.items()}
        return cells.astype(dict.fromkeys(texts, object)).assign(**whole)

    def _later_rows(self, later: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
        """Rows for visits that the table lacks, with what it says of their subjects."""
        columns, whose = self.reading.columns, [name for name in later if name != "time"]
        source = later[whose].merge(visits.drop_duplicates(whose), how="left")["row"]
        names = [columns.get(role) for role in ("subject", "site", "replicate")]
        kept = self._cells.columns.isin([*names, *self.curves.covariates])
        rows = self._cells.loc[source, kept].reset_index(drop=True)
        # Dates, and times in another unit, are not the numbers that were asked for.
        is_plain = self._cells.loc[visits["row"], columns["time"]].tolist() == list(visits["time"])
        return rows.assign(**{columns["time"] if is_plain else _FORECAST: later["time"]})

    def _wide(self, table: pd.DataFrame, gaps: pd.DataFrame) -> pd.DataFrame:
        columns: dict[str, object] = dict(table.items())
        for variable in self.curves.variables[~self.curves.variables.astype(str).isin(table)]:
            columns[str(variable)] = self._observed(variable, len(table))
        places = self.curves.variables.get_indexer(gaps["variable"])
        gaps = gaps.iloc[np.argsort(places, kind="stable")].set_index("row")
        for variable, own in gaps.groupby("variable", sort=False):
            name = str(variable)
            columns[name] = self._with_values(
                pd.Series(columns.get(name), table.index), own["value"]
            )
            columns |= self._marks(table, own, f"{name}_")
        return pd.DataFrame(columns)

    def _long(self, table: pd.DataFrame, gaps: pd.DataFrame) -> pd.DataFrame:
        columns, keys = self.reading.columns, [*self.visits, "variable"]
        assert self.content.variables is not None
        own = self.visits.assign(variable=_labels(self.content.variables, self.curves.variables))
        own = own.dropna().infer_objects().reset_index(names="own")
        gaps = gaps.merge(own.drop_duplicates(keys), how="left", on=keys)
        new = gaps[gaps["own"].isna()]
        of_test = [columns[role] for role in ("variable", "specimen") if role in columns]
        of_visit = [name for role, name in columns.items() if role not in ("value", "limit")]
        of_visit += [*self.curves.covariates, *self.curves.visit_covariates, _FORECAST]
        rows = table.loc[new["row"], table.columns.isin(of_visit)].reset_index(drop=True)
        examples = own.drop_duplicates("variable").set_index("variable")["own"]
        rows[of_test] = table[of_test].reindex(examples.reindex(new["variable"])).to_numpy()
        rows[of_test[0]] = rows[of_test[0]].fillna(new["variable"].reset_index(drop=True))
        # Each new row follows the last one of its visit.
        last = self.visits.reset_index().groupby(list(self.visits))["index"].transform("max")
        after = last.set_axis(self.visits.index).reindex(new["row"]).fillna(len(self._cells))
        gaps.loc[new.index, "own"] = len(self._cells) + np.arange(len(new))
        table = pd.concat([table.iloc[: len(self._cells)], rows], ignore_index=True)
        gaps = gaps.set_index(gaps["own"].astype(int))
        table[columns["value"]] = self._with_values(table[columns["value"]], gaps["value"])
        if "censored" in columns:
            table.loc[gaps.index, columns["censored"]] = 0
        order = np.argsort(np.append(np.arange(len(self._cells)), after), kind="stable")
        return table.assign(**self._marks(table, gaps, "")).iloc[order].reset_index(drop=True)

    def _observed(self, variable: object, length: int) -> pd.Series:
        """A column for a variable that has none of its own, as in a matrix of samples."""
        seen = self.curves.select(variables=[variable]).to_long()
        keys = list(self.visits)
        rows = self.visits.reset_index().merge(seen.drop_duplicates(keys), on=keys)
        return rows.set_index("index")["value"].reindex(range(length))

    def _with_values(self, column: pd.Series, values: pd.Series) -> pd.Series:
        """The column as numbers, with `values` at their rows. A limit stays one, as text."""
        numbers = read_numbers(column.to_frame(), self.reading.style).column(0)
        filled = pd.Series(numbers.values)
        filled[values.index] = values
        is_limit = (numbers.sides != 0) & ~filled.index.isin(values.index)
        is_text = (numbers.kinds > Kind.ABOVE) & filled.isna()
        if not (is_limit | is_text).any():
            return filled
        limits = np.where(numbers.sides < 0, "<", ">") + filled.astype(str)
        return filled.astype(object).mask(is_limit, limits).mask(is_text, column)

    def _marks(self, table: pd.DataFrame, gaps: pd.DataFrame, prefix: str) -> dict[str, object]:
        names = [prefix + own for own in _MARKS]
        if len(taken := table.columns.intersection(names)):
            raise DataError(
                f"The table already has the column {listing(taken)}, which is to mark the values "
                "that are filled in. Rename it."
            )
        marks = table.index.isin(gaps.index), *(gaps[x].reindex(table.index) for x in _MARKS[1:])
        return dict(zip(names, marks, strict=True))


def _labels(column: pd.Series, known: pd.Index | None) -> pd.Series:
    """A column of categories as the `known` labels; missing where it has another."""
    assert known is not None
    places = np.append(known.get_indexer(as_labels(column.cat.categories)), -1)[codes_of(column)]
    return pd.Series(np.append(known.to_numpy(object), np.nan)[places], dtype=object)
