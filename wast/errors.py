"""The one exception that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave cannot be used: one sentence with the cause and what would work."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """Build the error for a name that is not among `choices`, suggesting the nearest one."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1)
    guess = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return InputError(f"There is no {kind} {name!r}{guess}; choose from {', '.join(choices)}.")
