"""The code in the README and the manual runs as written, and their links lead somewhere."""

import re
import runpy
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import fdapace_records
import pytest

import hdfda
import r_compat

ROOT = Path(__file__).parents[1]
MANUAL = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
VIGNETTES = sorted(ROOT.glob("vignettes/*.md"))  # test_vignettes.py runs these
# Pages whose examples take over a second.
SLOW = re.compile(
    "plots|curve-regression|README|clustering|command-line|dask|fpca|graphs|imputation|report|scikit-learn|study|survival"
    "|thresholding"
)

# Commands that a test cannot run, with what covers them instead.
NOT_RUN = [
    r"python -m pip install ",  # .ci/package
    r"python -m pytest|ruff |mypy|lint-imports|sphinx-build |python vignettes/render",  # .ci/run
    r"python (-m )?benchmarks",  # many minutes; test_benchmarks.py runs them small
    r"hdfda study$",  # hours; the same code runs with --quick
]


class Block(NamedTuple):
    language: str
    code: str
    follows_code: bool


def blocks_of(page):
    fences = re.findall(r"(?:(?<=```)(\n\n))?^```(\w*)\n(.*?)^```", read(page), re.M | re.S)
    return [Block(language, code, bool(gap)) for gap, language, code in fences]


def read(page):
    return page.read_text("utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def write_readers_files(dataset):
    """The files that the pages suppose their reader to have."""
    table = hdfda.read(hdfda.datasets.path(dataset)).to_long()
    people = hdfda.datasets.subjects(dataset)
    is_new = table["subject"].isin(people.index[-5:])
    labs = table.rename(columns={"subject": "patient", "time": "day"})
    files = {
        "visits": table,
        "old": table[~is_new],
        "new": table[is_new],
        "labs": labs[~is_new],
        "new_labs": labs[is_new],
    }
    if dataset == "pbcseq":
        patients = people.assign(died=people["status"] == 2).reset_index()
        files |= {"patients": patients[:-5], "new_patients": patients[-5:]}
    for name, rows in files.items():
        rows.to_csv(f"{name}.csv", index=False)


def run_commands(code, monkeypatch):
    write_readers_files("tcell" if "tcell" in code else "pbcseq")
    for line in re.split(r"\n| && ", code.replace("\\\n", " ")):
        command = " ".join(map(shlex.quote, shlex.split(line, comments=True)))
        if not command or re.match("|".join(NOT_RUN), command):
            continue
        program, *arguments = shlex.split(command.removeprefix("python -m "))
        assert program in ("hdfda", "r_compat"), f"Nothing runs this command: {command}"
        monkeypatch.setattr(sys, "argv", [program, *arguments])
        with pytest.raises(SystemExit) as end:
            runpy.run_module(program, run_name="__main__")
        assert not end.value.code, command


def in_its_tier(page):
    return pytest.param(page, marks=pytest.mark.slow if SLOW.fullmatch(page.stem) else [])


@pytest.mark.parametrize(
    "page", [in_its_tier(own) for own in MANUAL if blocks_of(own)], ids=name_of
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code, follows_code in blocks_of(page):
        printed = capsys.readouterr().out
        if re.search(r"(from|import) skfda", code):
            pytest.importorskip("skfda")
        with fdapace_records.replay("pbcseq"):  # its recorded answers stand in for fdapace
            if language == "python":
                exec(compile(code, page.name, "exec"), names)
            elif language == "sh":
                run_commands(code, monkeypatch)
            elif language == "text":
                assert code in printed or not follows_code
            elif language == "r":
                assert page.name == "r.md", "test_r_export.py runs the R of that page alone."
            else:
                assert language in ("math", "json"), f"Nothing runs a ```{language} block."


def anchors_of(page):
    prose = re.sub(r"(?s)```.*?```", "", read(page))
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings}


@pytest.mark.parametrize("page", MANUAL + VIGNETTES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    def is_broken(path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page))
    assert [link for link in links if is_broken(*link)] == []


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"`([\w.]+)`", read(ROOT / "docs" / "api.md")))
    public = {*hdfda.__all__, *hdfda.solvers.__all__, *r_compat.__all__}
    assert public - listed == set()
