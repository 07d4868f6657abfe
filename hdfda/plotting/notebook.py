"""The view that a notebook shows of any frozen result."""

import html

from hdfda.arrays import Frozen


class Shown(Frozen):
    """A notebook shows its repr, with the first line as a heading, over any further details."""

    def _details_html(self) -> str:
        return ""

    def _repr_html_(self) -> str:
        heading, *lines = (html.escape(line.strip()) for line in repr(self).splitlines())
        body = "<br/>".join([f"<strong>{heading}</strong>", *lines])
        body = f"<p>{body}</p>{self._details_html()}"
        # These classes keep Jupyter from reading the dollar signs in a label as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
