"""What tests need of R. They skip where it is missing, unless HDFDA_REQUIRE_R is set."""

import os
import shutil
import subprocess
from functools import cache

import pytest

from r_compat import session

AWKWARD_LABELS = [
    "it's",
    'say "no"',
    "two  words",
    "γ-glutamyl transpeptidase",  # noqa: RUF001
    "back\\slash `tick`",
    '"); stop("pasted"); ("',
    "NA",
]


def need_r(package=None):
    """Go on only if R starts through rpy2, and has `package`."""
    reason = _missing(package)
    if reason and os.environ.get("HDFDA_REQUIRE_R") and package != "fdapace":
        pytest.fail(reason)
    if reason:
        pytest.skip(reason)


def rscript(code, folder, **environment):
    """What `code` prints in a fresh R that works in `folder`."""
    home = os.environ.get("R_HOME")
    program = shutil.which("Rscript", path=home and os.path.join(home, "bin"))
    (folder / "script.R").write_text(code, encoding="utf-8")
    done = subprocess.run(
        [program, "script.R"], cwd=folder, env=os.environ | environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@cache
def _missing(package):
    try:
        found = session.package_version(package or "base")
    except session.RUnavailableError as error:
        return f"needs R: {str(error).split('. ')[0]}"
    return "" if found else f"needs the R package {package}"
