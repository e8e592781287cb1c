"""Declare a control and read its value in one call.

Settings come from the browser or a link, so nothing is trusted: a value that the control does not
offer gives way to the default. A visitor can thus name only what the server has listed.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

_LONGEST_TEXT = 200


@dataclass
class Option:
    value: str
    label: str
    tag: str = ""
    help: str = ""
    disabled: bool = False


@dataclass
class Control:
    name: str
    label: str


@dataclass
class Menu(Control):
    value: str
    options: list[Option]
    help: str = ""


class Buttons(Menu):
    """A menu whose few options are all in sight."""


@dataclass
class Checklist(Control):
    value: list[str]
    options: list[Option]


@dataclass
class Slider(Control):
    value: float
    low: float
    high: float
    step: float
    units: str = ""
    help: str = ""


@dataclass
class Text(Control):
    value: str
    hint: str


@dataclass
class Button(Control):
    """Runs one of the page's `action`s, or else applies `settings`."""

    action: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    primary: bool = False


Choices = Mapping[str, str] | Iterable[str | Option]


class Form:
    """The visitor's settings, and the controls declared for them so far."""

    def __init__(self, settings: Mapping[str, object]) -> None:
        self.settings = {name: value for name, value in settings.items() if isinstance(value, str)}
        self._controls: list[Control] = []

    def take(self) -> list[Control]:
        """Hand over the controls declared since the last call."""
        controls, self._controls = self._controls, []
        return controls

    def menu(
        self, name: str, label: str, choices: Choices, default: str | None = None, help: str = ""
    ) -> str:
        """Choose one, by default the first. `choices` may map values to their labels."""
        return self._choose(Menu(name, label, "", _options(choices), help), default)

    def buttons(self, name: str, label: str, choices: Choices, default: str | None = None) -> str:
        return self._choose(Buttons(name, label, "", _options(choices)), default)

    def checklist(
        self, name: str, label: str, options: list[Option], default: Sequence[str]
    ) -> list[str]:
        given = self.settings[name].split("|") if name in self.settings else default
        offered = {option.value for option in options if not option.disabled}
        ticked = [value for value in dict.fromkeys(given) if value in offered]
        self._controls.append(Checklist(name, label, ticked, options))
        return ticked

    def slider(
        self,
        name: str,
        label: str,
        span: tuple[float, float],
        default: float,
        step: float,
        units: str = "",
        help: str = "",
    ) -> float:
        """A number within `span`. Where that leaves no choice, there is no control."""
        low, high = span
        value = min(max(self.number(name, default), low), high)
        if low < high:
            self._controls.append(Slider(name, label, value, low, high, step, units, help))
        return value

    def integer(
        self,
        name: str,
        label: str,
        span: tuple[int, int],
        default: int,
        units: str = "",
        help: str = "",
    ) -> int:
        return round(self.slider(name, label, span, default, 1, units, help))

    def text(self, name: str, label: str, hint: str, default: str = "") -> str:
        value = self.settings.get(name, default).strip()[:_LONGEST_TEXT]
        self._controls.append(Text(name, label, value, hint))
        return value

    def button(
        self,
        label: str,
        *,
        action: str = "",
        settings: dict[str, str] | None = None,
        primary: bool = False,
    ) -> None:
        self._controls.append(Button(label, label, action, settings or {}, primary))

    def number(self, name: str, default: float) -> float:
        """A setting that has no control of its own."""
        try:
            value = float(self.settings[name])
        except (KeyError, ValueError):
            return default
        return value if math.isfinite(value) else default

    def _choose(self, menu: Menu, default: str | None) -> str:
        offered = [option.value for option in menu.options]
        wishes = self.settings.get(menu.name), default, offered[0]
        menu.value = next(wish for wish in wishes if wish is not None and wish in offered)
        if len(offered) > 1:
            self._controls.append(menu)
        return menu.value


def _options(choices: Choices) -> list[Option]:
    if isinstance(choices, Mapping):
        return [Option(value, label) for value, label in choices.items()]
    return [c if isinstance(c, Option) else Option(c, c) for c in choices]
