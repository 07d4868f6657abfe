"""Match the variables that are asked for, or that a model needs, with those of a table."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from hdfda.data.curves import Curves
from hdfda.errors import DataError
from hdfda.io.cells import text_of
from hdfda.io.doubts import Account
from hdfda.results.headers import key
from hdfda.results.labels import as_labels, listing, locate


def chosen_variables(
    present: pd.Index,
    variables: Any,
    known: Curves | None,
    account: Account,
    parts: Mapping[str, Sequence[str]] | None = None,
) -> dict[Hashable, Hashable] | None:
    """The label to give each of the `present` variables that is to be read; None for all.

    `parts` has the names that a variable was split into, all of which its own name asks for.
    """
    if variables is None and known is None:
        return None
    texts = {str(label): label for label in present.tolist()}
    counts = Counter(map(key, texts))
    by_key = {key(text): label for text, label in texts.items() if counts[key(text)] == 1}

    def match(wanted: Hashable) -> Hashable | None:
        return texts.get(text_of(wanted), by_key.get(key(text_of(wanted))))

    chosen = {label: label for label in texts.values()}
    if variables is not None:
        words = [
            part
            for word in as_labels(variables)
            for name in (str(word).split(",") if match(word) is None else [word])
            for part in (parts or {}).get(text_of(name), [name])
        ]
        locate(present, [word for word in words if match(word) is None], "variable")
        chosen = {label: label for label in map(match, words)}
    if known is None:
        return chosen
    composition = known.history.composition
    needed = composition or known.variables.tolist()
    # Exact matches come last, so that they win over those that differ in letter case.
    fitted = sorted(needed, key=lambda label: str(label) in texts)
    chosen = {match(label): label for label in fitted if match(label) in chosen}
    if not chosen:
        raise DataError(
            f"{account.origin} has none of the model's variables, {listing(known.variables)}. It "
            f"has {listing(present)}."
        )
    absent = known.variables.difference(chosen.values(), sort=False).tolist()
    if absent and not composition:  # log ratios refuse the file instead
        account.warn(f"variables of the model that were not read: {listing(absent)}")
    if extra := [label for label in texts.values() if label not in chosen]:
        account.notes.append(f"not in the model: {listing(extra)}")
    return chosen
