"""What a released version saved must open, and give the same answers, in every later one.

When a new format version is ready for release, make its sample and pin its fields with

    PYTHONPATH=tests python tests/interop/test_saved_format.py

The files of a released version never change.
"""

import dataclasses
import inspect
import json
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table
from results import assert_identical, for_new_subjects, members, sample_results

import hdfda
from hdfda.interop.kinds import KINDS, VERSION, class_of, kind_of

SAMPLES = Path(__file__).with_name("saved")


def current_fields():
    return {
        kind: sorted(field.name for field in dataclasses.fields(class_of(kind))) for kind in KINDS
    }


def _is_concrete(cls):
    return dataclasses.is_dataclass(cls) and not inspect.isabstract(cls)


def test_fields_change_only_with_a_new_format_version():
    pinned = json.loads((SAMPLES / f"version-{VERSION}.json").read_text())
    assert current_fields() == pinned, "The saved format changed: see docs/saving.md."


def test_every_public_result_has_a_stored_name():
    public = [getattr(module, name) for module in (hdfda, hdfda.solvers) for name in module.__all__]
    assert [cls for cls in public if _is_concrete(cls) and not kind_of(cls)] == []
    assert [kind_of(class_of(kind)) for kind in KINDS] == list(KINDS)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_the_sample_of_each_version_opens_and_answers_as_it_did(version):
    sample = hdfda.load(SAMPLES / f"version-{version}.hdfda")
    for name, result in sample["results"].items():
        assert not re.search(r"\bnan\b| object at ", repr(result)) or name == "regime"
        assert members(result)  # which asks for everything, and lets no refusal pass
        answers = zip(for_new_subjects(result, sample["new"]), sample["answers"][name], strict=True)
        for now, then in answers:
            now, then = (
                pd.DataFrame(own.reshape(-1)) if own.ndim > 2 else own for own in (now, then)
            )
            now, then = pd.DataFrame(now), pd.DataFrame(then)  # later versions may add columns
            pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-7)


def write_sample(folder):
    def curves(seed, n, **options):
        table = ragged_table(seed, n).assign(subject=lambda own: own["subject"].map("{:03}".format))
        table["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * table["time"], "D")
        return hdfda.read(table.assign(value=np.exp(table["value"])), **options)

    fitted = curves(0, 20, time_unit="weeks", origin="calendar").log()
    results, new = sample_results(fitted), curves(1, 3, like=fitted)
    answers = {name: for_new_subjects(result, new) for name, result in results.items()}
    sample = {"results": results, "new": new, "answers": answers}
    saved, pinned = (folder / f"version-{VERSION}.{suffix}" for suffix in ("hdfda", "json"))
    folder.mkdir(exist_ok=True)
    hdfda.save(sample, saved)
    assert_identical(sample, hdfda.load(saved))
    stored = json.loads(zipfile.ZipFile(saved).read("hdfda.json"))["objects"]
    assert not (absent := set(KINDS) - {entry["kind"] for entry in stored}), absent
    lines = [f" {json.dumps(kind)}: {json.dumps(own)}" for kind, own in current_fields().items()]
    pinned.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", hdfda.HdfdaWarning)
    write_sample(SAMPLES)
