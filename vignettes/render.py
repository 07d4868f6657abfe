"""Run the vignettes, and write each as Markdown with its printed output and its figures.

python vignettes/render.py                              # all, and the README's picture
python vignettes/render.py vignettes/2_gene_network.py  # some
"""

import io
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import jupytext
from nbconvert import MarkdownExporter
from nbconvert.preprocessors import ExecutePreprocessor
from PIL import Image

FOLDER = Path(__file__).parent

# The one warning that a page may show, between the path and the line of code that Python adds.
DOUBT = re.compile(r".*: (HdfdaWarning: Left out .*)\n(?:  .*\n)?")

# Fences printed text, and takes a figure's description from its cell: `# %% figure="..."`.
TEMPLATE = """{% extends "markdown/index.md.j2" %}
{% block stream %}
```text
{{ output.text.rstrip() }}
```
{% endblock %}
{% block data_png %}
![{{ cell.metadata.figure }}]({{ output.metadata.filenames["image/png"] }})
{% endblock %}"""


def render(script: Path) -> None:
    """Write the page of one vignette beside its script."""
    notebook = jupytext.read(script, fmt="py:percent")
    with tempfile.TemporaryDirectory() as empty:
        runner = ExecutePreprocessor(kernel_name="python3", coalesce_streams=True)
        runner.preprocess(notebook, {"metadata": {"path": empty}})
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        if output.get("name") == "stderr":
            doubt = DOUBT.fullmatch(output.text)
            if not doubt:
                sys.exit(f"{script.name} warns, as it would for a reader:\n{output.text}")
            output.text = textwrap.fill(doubt[1], 100)
    names = {"unique_key": script.stem, "output_files_dir": "figures"}
    page, made = MarkdownExporter(raw_template=TEMPLATE).from_notebook_node(notebook, names)

    for old in FOLDER.glob(f"figures/{script.stem}_*.png"):
        old.unlink()
    for name, png in made["outputs"].items():
        save_small(io.BytesIO(png), FOLDER / name)
    # Runs of blank lines go, except within code, which ruff checks in the pages too.
    page = re.sub(r"(?s)(```.*?```)|\n{3,}", lambda found: found[1] or "\n\n", page.strip())
    note = f"<!-- Made from {script.name} by render.py. Edit that script, not this page. -->"
    script.with_suffix(".md").write_text(f"{note}\n\n{page}\n", "utf-8")


def draw_overview() -> None:
    """Run the README's example, and keep the picture that it draws."""
    readme = (FOLDER.parent / "README.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run([sys.executable, "-c", example], cwd=empty, check=True)
        save_small(Path(empty, "overview.png"), FOLDER.parent / "docs/figures/overview.png")


def save_small(png: Path | io.BytesIO, path: Path) -> None:
    """Save a picture with a palette, at about a third of its size."""
    Image.open(png).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=50).save(path)


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(FOLDER.glob("[0-9]*.py")):
        render(Path(path))
    if not sys.argv[1:]:
        draw_overview()
