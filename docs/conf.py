"""Sphinx's settings. In the repository's root, run ``sphinx-build -W -c docs . site``.

The root is the source, so that a link means the same on the site and on a code host. The pages stay
plain Markdown: what only Sphinx understands is added to them here.
"""

import re
import shutil

from sphinx.application import Sphinx

import hdfda

project = html_title = "hdfda"
release = hdfda.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "vignettes/*.md", "hdfda/io/datasets/README.md"]
html_theme = "furo"
html_show_copyright = False

myst_fence_as_directive = ["math"]
myst_heading_anchors = 3
default_role = "py:obj"
napoleon_custom_sections = [("Attributes", "params_style")]  # a list, like the parameters
napoleon_use_param = napoleon_use_rtype = False  # types are prose, such as "labels", and no links
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseException, Sequence",
}
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

# The transformer is imported on use, so it is not among the names that the first entry finds.
REFERENCE = {
    "hdfda": "automodule:: hdfda",
    "FPCATransformer": "autoclass:: hdfda.FPCATransformer\n   :no-inherited-members:",
    "hdfda.datasets": "automodule:: hdfda.io.datasets",
    "hdfda.solvers": "automodule:: hdfda.solvers",
    "r_compat": "automodule:: r_compat",
}


def add_directives(app: Sphinx, name: str, source: list[str]) -> None:
    """Make the pages in a README's last table its contents, and fill in the reference."""
    if name in ("README", "vignettes/README"):
        links = dict.fromkeys(re.findall(r"\]\(([^)#]+)\.md\)", source[0].rpartition("\n|---")[2]))
        source[0] += "\n```{toctree}\n:hidden:\n" + "\n".join(links) + "\n```\n"
    if name == "docs/api":
        for title, directive in REFERENCE.items():
            source[0] += f"\n## {title}\n\n```{{eval-rst}}\n.. {directive}\n```\n"


def add_index(app: Sphinx, error: Exception | None) -> None:
    """Web servers look for index.html."""
    if error is None and app.builder.name == "html":
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    """Connect the two additions."""
    app.connect("source-read", add_directives)
    app.connect("build-finished", add_index)
