"""Time `hdfda.read` against a bare `pandas.read_csv` of the same file, and saving and loading.

    python benchmarks/reading.py

It uses the 1.7 million rows of icu2012 in ../shared/data, and writes them again in other forms.
"""

import gzip
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

import hdfda

ICU = Path(__file__).parents[2] / "shared" / "data" / "icu2012.csv.gz"
REPEATS = 5


def best_seconds(*tasks: Callable[[], object]) -> list[float]:
    """Each task's shortest wall time. They take turns, so that a busy spell hits them alike."""
    best = [float("inf")] * len(tasks)
    for _ in range(REPEATS):
        for i, task in enumerate(tasks):
            start = time.perf_counter()
            task()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def main() -> None:
    """Print the table."""
    if not ICU.exists():
        sys.exit("Skipped: ../shared/data/icu2012.csv.gz is absent.")
    with tempfile.TemporaryDirectory() as name:
        plain, european, saved = (Path(name, own) for own in ("a.csv", "b.csv", "c.hdfda"))
        plain.write_bytes(gzip.decompress(ICU.read_bytes()))
        european.write_text(plain.read_text().replace(",", ";").replace(".", ","))
        cases = {
            "icu2012.csv.gz": (ICU, {}),
            "the same, unpacked": (plain, {}),
            "with decimal commas": (european, {"sep": ";", "decimal": ","}),
            "pbcseq.csv.gz": (hdfda.datasets.path("pbcseq"), {}),
        }
        rows = {
            case: best_seconds(partial(hdfda.read, path), partial(pd.read_csv, path, **options))
            for case, (path, options) in cases.items()
        }
        table = pd.DataFrame.from_dict(rows, "index", columns=["read (s)", "read_csv (s)"])
        print(table.assign(ratio=table["read (s)"] / table["read_csv (s)"]).round(3))
        save = partial(hdfda.save, hdfda.read(ICU), saved)
        seconds = best_seconds(save, partial(hdfda.load, saved))
        print("The curves of icu2012: save {:.2f} s, load {:.2f} s".format(*seconds))


if __name__ == "__main__":
    main()
