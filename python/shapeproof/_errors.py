import re
from collections.abc import Mapping

# How sessions and contracts word an element that is out of range.
_ELEMENT = re.compile(
    r"(?:every element of (?:column \d+ of )?)?(?P<name>.*?)(?: at index \d+ of axis \d+)? must lie"
    r" .*, but the one at (?P<position>\[[\d, ]*\]) is (?P<value>\S+)"
    r"(?: \((?:(?P<constraint>\S+) at node '(?P<node>.*)'|.*)\))?",
    re.DOTALL,
)
_OUTSIDE_DOMAIN = re.compile(
    r"element (?P<position>\d+) of input '(?P<name>.*)' is (?P<value>\S+), but --values .*",
    re.DOTALL,
)


class Error(Exception):
    """A wrong call, or a file or a device that cannot be used."""


class CheckFailure(Error):
    """Inputs broke a constraint, or lie outside the domain. The session is still usable."""

    node: str
    """Empty if the condition belongs to no one node."""
    constraint: str
    """Such as "Gather.index_in_bounds", or else "domain" or "contract"."""
    message: str
    """What was required, and what was found."""
    values: dict[str, int | float]
    """The size of each input dim, and an element at fault: {"seq": 12, "ids[1, 3]": 4242}."""

    def __init__(
        self,
        text: str,
        node: str = "",
        constraint: str = "",
        message: str = "",
        values: Mapping[str, int | float] | None = None,
    ) -> None:
        super().__init__(text)
        self.node, self.constraint, self.message = node, constraint, message
        self.values = dict(values or {})


def refusal(
    text: str, node: str, constraint: str, message: str, dims: Mapping[str, int]
) -> CheckFailure:
    """Adds what the message says of an element. The extension module calls this too."""
    failure = CheckFailure(text, node, constraint, message, dims)
    if element := _ELEMENT.fullmatch(message):
        failure.values[element["name"] + element["position"]] = number(element["value"])
        if element["constraint"]:
            failure.node, failure.constraint = element["node"], element["constraint"]
    elif element := _OUTSIDE_DOMAIN.fullmatch(message):
        failure.values[f"{element['name']}.flat[{element['position']}]"] = number(element["value"])
    return failure


def number(digits: str) -> int | float:
    return int(digits) if digits.lstrip("-").isdigit() else float(digits)
