"""The words for what can make a list of pairs or edges mislead."""

from collections.abc import Hashable, Sequence

from hdfda.results.labels import listing

_NAMED_COPIES = 3


def caution_lines(
    copies: Sequence[tuple[Hashable, Hashable]], group_sizes: Sequence[int], too_few_subjects: bool
) -> list[str]:
    """A line for each finding of `copied_variables` and `group_sizes`, and for a lack of power."""
    lines = [
        f"{listing([copy])} is a copy of {listing([original])}, so their link is no finding. "
        "Leave one of them out."
        for original, copy in copies[:_NAMED_COPIES]
    ]
    if more := copies[_NAMED_COPIES:]:
        lines.append(f"Further copies: {listing([copy for _, copy in more])}.")
    if group_sizes:
        sizes = " and ".join(f"{size:,}" for size in group_sizes)
        lines.append(
            f"The subjects fall into groups of {sizes}, so two variables may be linked only "
            "because both differ between the groups. hdfda.subject_groups(curves) says who is in "
            "each; analyse them apart, or adjust for the group."
        )
    if too_few_subjects:
        lines.append(
            "There are too few subjects to tell: variables that are not listed together may still "
            "be strongly related."
        )
    return lines
