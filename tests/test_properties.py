"""Whatever the design, every public function gives a finite result.

It may refuse, with an error of ours, only a design that lacks what `is_possible` says it needs.
"""

import io

import numpy as np
import pandas as pd
import pytest
from designs import ragged_table
from matplotlib import pyplot
from matplotlib.text import Text
from results import ANALYSES, assert_identical, for_new_subjects, members

import hdfda

pytestmark = pytest.mark.filterwarnings("ignore::hdfda.HdfdaWarning")

DESIGNS = ["uniform", "ties", "clusters", "shared", "two times"]
# Infinite by definition where there is nothing to go on: a band from one subject, the penalty of
# a pair never seen together, and the error rates of `regime`. So are a cap that is not used, and
# the degrees of freedom of Gaussian curves.
UNBOUNDED = ["mean_bands", "features", "slopes", "pair_penalties", "limits"]
AWKWARD_LABELS = ["=1+1", "<script>", "$x_$", "../a"]


def random_curves(seed):
    """Sizes go down to one, curves may be absent or constant, and scales span 24 decades."""
    rng = np.random.default_rng(seed)
    n, p = rng.choice([1, 2, 3, 6, 12, 25, 25]), rng.choice([1, 2, 3, 4])
    design, most = DESIGNS[seed % len(DESIGNS)], rng.choice([2, 3, 8, 8])
    times = rng.uniform(size=(n, p, most))
    if design == "ties":
        times = times.round(1)
    elif design == "clusters":
        times = rng.choice([0, 0.02, 1], times.shape) + 1e-6 * times
    elif design == "shared":
        times = np.broadcast_to(times[:1, :1], times.shape)
    elif design == "two times":
        times = times.round()
    level = rng.normal(size=(n, 1, 1)) + rng.normal(size=(n, p, 1))
    noise = rng.choice([0, 0.3, 0.3, 3], (p, 1)) * rng.standard_t(3, times.shape)
    values = (level + np.sin(3 * times) + noise) * rng.choice([0, 1, 1, 1, 1, 1], (p, 1))
    values = (values + rng.choice([0, 0, 1e3], (p, 1))) * 10.0 ** rng.choice([-12, 0, 12], (p, 1))
    keep = (rng.uniform(size=(n, p, 1)) > 0.2) & (rng.uniform(size=times.shape) > 0.2)
    keep[0, 0, 0] = True
    times = times * rng.choice([1e-6, 1, 1e6])
    return hdfda.Curves.from_array(np.where(keep, values, np.nan), times)


def assert_finite(name, value):
    """Arrays are finite. In a table, only an empty cell may mark what cannot be estimated."""
    if isinstance(value, pd.DataFrame | pd.Series):
        table = pd.DataFrame(value).select_dtypes("floating")
        numbers = table.loc[:, [column != "tail_df" for column in table]].to_numpy()
        assert not np.isinf(numbers).any(), name
    elif isinstance(value, np.ndarray | float) and np.asarray(value).dtype.kind == "f":
        assert np.isfinite(value).all(), name


def with_fixed_bandwidths(pca):
    width = 0.6 * np.ptp(pca.grid)
    return hdfda.fpca(hdfda.smooth(pca.fit.curves, width, width, "epanechnikov", "subject"))


EVERY_ANALYSIS = ANALYSES | {
    "fixed bandwidths": with_fixed_bandwidths,
    "trapezoid scores": lambda pca: hdfda.fpca(pca.fit, scores="trapezoid"),
    "threshold by fdr": lambda pca: hdfda.threshold(pca.fit, "universal", level="fdr"),
    "semidefinite": lambda pca: hdfda.threshold(pca.fit).covariance.positive_semidefinite(),
}


def possible_values(result, variable):
    pca = getattr(result, "componentwise", result)
    model = pca if isinstance(pca, hdfda.Model) else pca.model
    own = model and model.parameters[model.variables.get_loc(variable)]
    if not own or getattr(pca, "scale", None) == "latent":
        return [-np.inf, np.inf]
    return [own.transformation.family.least, own.transformation.family.most]


def is_possible(name, pca):
    """Whether the design surely holds enough for an analysis. Most need nothing but an FPCA."""
    curves, status = pca.fit.curves, pca.summary()["status"].to_numpy()
    n, seen = len(curves), (curves.counts > 0) * 1
    has_components = np.array([own.n_components > 0 for own in pca])
    varies = has_components | np.char.startswith(status.astype(str), "no variation")
    is_pair = np.triu(seen.T @ seen >= 10, 1) & np.outer(varies, varies)
    has_graph = (is_pair & np.outer(has_components, has_components)).any()
    visits = curves.to_long().groupby(["variable", "subject"])["time"].nunique()
    has_no_gap = np.diff(np.unique(curves.times)).max() < 0.1 * np.ptp(curves.domain)
    needs = {
        ("model with a formula", "comparison"): n >= 6,
        ("multivariate_fpca", "sparse_fpca", "plan"): has_components.any(),
        ("regress", "discriminant"): n >= 8 and has_components.any(),
        ("nonlinear regress",): n >= 8 and has_components[0],
        ("survival",): n >= 12,
        ("threshold with a factor",): n >= 3 and varies.sum() >= 2,
        ("graphical_lasso", "graphical_lasso_path", "compare_graphs"): has_graph,
        ("concurrent", "regress_curve"): is_pair[0, 1:2].any(),
        ("correlate",): is_pair.any(),
        ("fixed bandwidths",): has_no_gap and n >= 16,
        ("trapezoid scores",): visits.min() >= 20,
    }
    return all(is_met for names, is_met in needs.items() if name in names)


def check_analysis(name, pca):
    """The result of an analysis and its `members`, all finite; nothing if it duly refuses."""
    try:
        result = EVERY_ANALYSIS[name](pca)
    except hdfda.HdfdaError:
        if is_possible(name, pca):
            raise
        return None, {}
    assert "nan" not in repr(result).split() or name == "regime"
    for member, value in (answers := members(result)).items():
        if name != "regime" and member not in UNBOUNDED:
            assert_finite(f"{name}: {member}", value)
    for answer in for_new_subjects(result, pca.fit.curves):
        if isinstance(answer, pd.DataFrame) and "upper" in answer:
            # One subject says nothing of the others, so just those intervals hold every value.
            lone = pca.variables[np.count_nonzero(pca.fit.curves.counts, axis=0) == 1]
            is_open = answer["variable"].isin(lone)
            for variable, rows in answer[is_open].groupby("variable"):
                ends = possible_values(result, variable)
                assert (rows[["lower", "upper"]] == ends).all(axis=None), name
            assert_finite(name, answer["fitted"].to_numpy())
            answer = answer[~is_open]
        numbers = answer if isinstance(answer, np.ndarray) else pd.DataFrame(answer)
        assert_finite(name, numbers if numbers is answer else numbers.to_numpy(dtype=float))
    return result, answers


@pytest.fixture(scope="module")
def ample_pca():
    """Two dense variables, in units that lie far apart."""
    curves = hdfda.simulate(16, 2, 20, seed=0, shared_times=True).curves
    values = curves.values.reshape(2, 16, 20).swapaxes(0, 1) * [[1e-12], [1e12]]
    times = 1e6 * curves.times[: 16 * 20].reshape(16, 20)
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_array(values, times), grid=11))


@pytest.mark.parametrize("name", EVERY_ANALYSIS)
def test_an_ample_design_gets_every_answer(ample_pca, name):
    assert is_possible(name, ample_pca)
    for member, value in check_analysis(name, ample_pca)[1].items():
        if isinstance(value, pd.DataFrame | pd.Series) and value.size:
            numbers = pd.DataFrame(value).select_dtypes("floating")
            assert numbers.empty or numbers.notna().any(axis=None), member


def test_a_needless_refusal_is_noticed(ample_pca, monkeypatch):
    def refuse(*_, **__):
        raise hdfda.HdfdaError("No.")

    monkeypatch.setitem(EVERY_ANALYSIS, "correlate", refuse)
    monkeypatch.setattr(hdfda.Curves, "summary", lambda self: refuse())
    for name in ("correlate", "curves"):
        with pytest.raises(hdfda.HdfdaError, match="No"):
            check_analysis(name, ample_pca)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_any_design_gives_finite_results_or_a_due_refusal(seed, tmp_path):
    curves = random_curves(seed)
    curves.to_long().to_csv(tmp_path / "data.csv", index=False)
    assert_identical(hdfda.read(tmp_path / "data.csv").to_long(), curves.to_long())
    assert hdfda.regime(curves).index.equals(curves.variables)
    try:
        pca = hdfda.fpca(hdfda.smooth(curves))
    except hdfda.HdfdaError:
        # With automatic settings, only a design that holds no covariance may be refused.
        visits = curves.to_long().groupby(["variable", "subject"])["time"].nunique()
        assert (visits > 1).groupby("variable").sum().max() < 3 or not np.ptp(curves.values)
        return
    results = [check_analysis(name, pca)[0] for name in EVERY_ANALYSIS]
    hdfda.to_rds(pca, tmp_path / "pca.rds")
    hdfda.save(results, tmp_path / "all.hdfda")
    assert_identical(results, hdfda.load(tmp_path / "all.hdfda"))


@pytest.fixture(scope="module")
def awkward_pca():
    table = ragged_table(n=30, variables=AWKWARD_LABELS, shared_times=True)
    table["subject"] = [f"${i}_$" for i in table["subject"]]
    return hdfda.fpca(hdfda.smooth(hdfda.Curves.from_long(table), grid=11))


@pytest.mark.parametrize(
    "name",
    [
        "smooth",
        "model",
        "fpca",
        "multivariate_fpca",
        "threshold",
        "graphical_lasso",
        "graphical_lasso_path",
        "compare_graphs",
        "regress",
        "discriminant",
        "survival",
        "plan",
        "concurrent",
        "regress_curve",
        "correlate",
        "cluster",
    ],
)
@pytest.mark.slow
def test_labels_stay_text_in_plots(awkward_pca, name):
    assert "plot" in members(ANALYSES[name](awkward_pca), plots=True)
    for figure in map(pyplot.figure, pyplot.get_fignums()):
        figure.savefig(io.BytesIO(), dpi=20)  # "$x_$" as mathematics would raise here
        labelled = [text for text in figure.findobj(Text) if "_$" in text.get_text()]
        assert all(not text.get_parse_math() for text in labelled)
