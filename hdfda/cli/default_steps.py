"""The rule for a step that a plain ``hdfda analyze`` runs without being asked."""

from collections.abc import Callable

from hdfda.cli.messages import with_options
from hdfda.errors import HdfdaError
from hdfda.report.section import Section, left_out


def default_step(
    name: str,
    title: str,
    switch: bool | None,
    is_asked: bool,
    too_large: str,
    run: Callable[[], Section],
) -> Section:
    """Run the step of the option ``--name``, or give a section that says why not.

    A step that `is_asked` for, by its `switch` or by any of its settings, runs at any size, and its
    errors stop the command. Unasked, it must cost nobody the rest of the analysis. `too_large` is
    empty unless it would take long.
    """
    if switch is False:
        return left_out(name, title, f"The option --no-{name} was given.")
    if is_asked:
        return run()
    if too_large:
        return left_out(name, title, f"{too_large} Add --{name} to run it anyway.")
    try:
        return run()
    except HdfdaError as error:
        return left_out(name, title, with_options(str(error)))
