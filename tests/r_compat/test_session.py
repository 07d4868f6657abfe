import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from r_support import AWKWARD_LABELS, need_r

from r_compat import session


@pytest.fixture
def r():
    need_r()


def test_a_matrix_keeps_its_orientation(r):
    matrix = np.arange(6.0).reshape(2, 3)
    same, corner = session.call("function(m) list(m, m[1, 3])", matrix).values
    np.testing.assert_array_equal(same.array(), matrix)
    assert corner.values[0] == 2


def test_text_stays_text(r):
    code = "function(x) list(x, nchar(x))"
    same, lengths = session.call(code, np.array(AWKWARD_LABELS)).values
    assert same.values.tolist() == AWKWARD_LABELS
    assert lengths.values.tolist() == [len(label) for label in AWKWARD_LABELS]


def test_missing_values_cross_both_ways(r):
    sent = [np.array([1.0, np.nan]), np.array(["NA", None], dtype=object)]
    code = "function(x) list(is.na(unlist(x[1])), is.na(x[[2]]), x[[2]], c(NA, 2L), c(NA, 0.5))"
    numbers, texts, back, integers, reals = session.call(code, sent).values
    assert numbers.values.tolist() == texts.values.tolist() == [False, True]
    assert back.values.tolist() == ["NA", None]
    np.testing.assert_array_equal(integers.array() + reals.array(), [np.nan, 2.5])


def test_printing_and_errors_leave_the_session_usable(r):
    with pytest.raises(session.RError, match=r"^no luck$"):
        session.call("function(x) { print(x); warning('hm'); stop('no\n luck') }", 1)
    assert session.call("function(x) x + 1", 1.0).values[0] == 2


def test_threads_get_their_own_answers(r):
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda x: session.call("function(x) x^2", x).values[0], range(20))
    assert list(answers) == [x**2 for x in range(20)]


def test_r_starts_again_after_it_has_quit(r):
    with pytest.raises(session.RError, match="R stopped"):
        session.call("function(x) tools::pskill(Sys.getpid())")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(session.call, "function(x) x", 3).result().values[0] == 3


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_an_interrupted_call_does_not_answer_the_next(r):
    main = threading.main_thread().ident
    if threading.get_ident() != main:
        pytest.skip("only the main thread is interrupted")
    session.call("identity")
    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Timer(0.3, signal.pthread_kill, [main, signal.SIGUSR1]).start()
    with pytest.raises(KeyboardInterrupt):
        session.call("function(x) { Sys.sleep(60); 'late' }")
    signal.signal(signal.SIGUSR1, earlier)
    assert session.call("identity", "prompt").values[0] == "prompt"


def test_without_fdapace(r, monkeypatch):
    assert session.package_version("no.such.package") is None
    monkeypatch.setattr(session, "package_version", lambda name: None)
    with pytest.raises(session.RUnavailableError, match=r'install.packages\("fdapace"\)'):
        session.fdapace_version()


def only_message(preamble="", **environment):
    """All that the command says, in a process of its own, when it cannot reach R."""
    code = f"import sys; {preamble}\nfrom r_compat.cli import main; sys.exit(main(['tcell']))"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    return line


def test_without_rpy2():
    line = only_message("sys.modules['rpy2'] = None")
    assert "rpy2 is not installed" in line
    assert all(step in line for step in ["R 4.5", "pip install rpy2", "install.packages"])


def test_without_r(r, tmp_path):
    assert "There is no R on the PATH" in only_message(PATH=str(tmp_path), R_HOME="")
    assert "There is no R in R_HOME" in only_message(R_HOME=str(tmp_path))


def test_with_an_r_too_old_for_rpy2(r, tmp_path):
    # This is how rpy2 3.6.9 fails on R 4.2.
    (tmp_path / "rpy2.py").write_text("raise AttributeError(\"symbol 'R_getVar' not found\")")
    line = only_message(PYTHONPATH=str(tmp_path))
    assert all(part in line for part in ["cannot start R version 4", "R_getVar", "rpy2==3.5.17"])
