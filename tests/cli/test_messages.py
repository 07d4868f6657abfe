import ast
import re
from pathlib import Path

import pytest

import hdfda
from hdfda.cli import main
from hdfda.cli.messages import OPTIONS, with_options


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Use time=, or time_of_day=.", "Use --time, or --time-of-day."),
        ("Give replicate= or replicate=False.", "Give --replicate or --pool."),
        ("Give origin='x'; offset=0.5: no.", "Give --origin 'x'; --log-offset 0.5: no."),
        ("The model's 'a time= b' needs sheet=.", "The model's 'a time= b' needs --sheet."),
        ("Cannot read site=3/a.parquet or /b/time=.", "Cannot read site=3/a.parquet or /b/time=."),
        ("Use hdfda.regress, not hdfda.regress_curve.", "Use --regress, not hdfda.regress_curve."),
    ],
)
def test_keywords_become_options_and_the_users_text_stays(message, shown):
    assert with_options(message) == shown


def test_every_option_that_a_message_may_name_exists(capsys):
    for command in ("analyze", "predict"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
    assert set(OPTIONS.values()) <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))


def test_the_command_names_its_option_where_python_names_a_keyword(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("subject,when,variable,value\n1,2,a,3\n")
    with pytest.raises(hdfda.DataError, match=r"right one with time=\.$"):
        hdfda.read(tmp_path / "a.csv")
    assert main(["analyze", str(tmp_path / "a.csv"), "--out", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.endswith("right one with --time.\n")


def test_no_text_below_the_commands_names_an_option():
    package = Path(hdfda.__file__).parent
    named = [
        f"{path.relative_to(package)}:{node.lineno}"
        for path in package.rglob("*.py")
        if path.relative_to(package).parts[0] not in ("cli", "report")  # a report is a command's
        if "--" in (source := path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and re.search(r"[ (`]--([a-z]|$)", str(node.value))
    ]
    assert named == []
