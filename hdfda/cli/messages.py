"""Put the library's messages in the command's terms: "time=" there is "--time" here."""

import re

# Keywords whose option has the same name
_KEYWORDS = """subject time variable value replicate site specimen time_of_day visit_times samples
    variables missing censored date_format time_unit origin sheet separator decimal encoding domain
    outside max_iterations"""
OPTIONS = {f"{name}=": "--" + name.replace("_", "-") for name in _KEYWORDS.split()} | {
    "replicate=False": "--pool",
    "offset=": "--log-offset",
    "share=": "--prevalence",
    "curves.rescale_time()": "--rescale-time",
    "hdfda.regress": "--regress",
    "hdfda.discriminant": "--classify",
}

_QUOTED = r"""(?<![\w=])(?:'[^']*'|"[^"]*")(?!\w)"""  # the user's own text, which stays as it is
_NAMES = "|".join(map(re.escape, sorted(OPTIONS, key=len, reverse=True)))
_PYTHON = re.compile(
    rf"""{_QUOTED}|(?<!\S)(?P<name>{_NAMES})(?P<value>(?<==)(?:'[^']*'|"[^"]*"|-?[\d.]*\d))?"""
    r"(?=[\s,.:;]|$)"
)


def with_options(message: str) -> str:
    """The `message` with the command's options in place of Python's keywords and functions."""

    def option(found: re.Match[str]) -> str:
        if found["name"] is None:
            return found[0]
        return " ".join(filter(None, [OPTIONS[found["name"]], found["value"]]))

    return _PYTHON.sub(option, message)
