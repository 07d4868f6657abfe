"""The section of multivariate or sparse FPCA."""

from typing import Any

from hdfda.components.joint.result import JointFPCA
from hdfda.report.components import fitted_table
from hdfda.report.section import Chapter, Section
from hdfda.report.subject_files import SUBJECTS


def joint_section(joint: JointFPCA, prefix: str) -> Section:
    """Tables and plots of the joint components, in files whose names start with `prefix`."""
    tables = {
        "scores": joint.transform(),
        "eigenvalues": joint.eigenvalue_table(),
        "eigenfunctions": joint.eigenfunction_table(),
        "variables": joint.summary(),
        **fitted_table(joint),
    }
    figures: dict[str, Any] = {
        f"{prefix}_eigenfunctions": joint.plot,
        f"{SUBJECTS}_{prefix}_scores": lambda: joint.plot_scores().figure,
    }
    return Section(
        repr(joint),
        {f"{prefix}_{name}": table for name, table in tables.items()},
        figures,
        {prefix: joint},
        Chapter(prefix, f"{prefix.capitalize()} components", "joint", {"joint": joint}),
    )
