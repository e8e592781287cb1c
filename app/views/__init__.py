"""The tabs. A view is a function from a study and the visitor's settings to a scene."""

from collections.abc import Callable
from typing import NamedTuple

from ..study import Study
from ..viewer.form import Form
from ..viewer.scene import Scene
from . import attention, fit, forecast, hffl, subbands, what_if


class View(NamedTuple):
    name: str
    scene: Callable[[Study, Form], Scene]


VIEWS = {
    "forecast": View("Forecast", forecast.scene),
    "subbands": View("Subbands", subbands.scene),
    "attention": View("Attention", attention.scene),
    "hffl": View("HFFL", hffl.scene),
    "what-if": View("What if", what_if.scene),
    "fit": View("Fit", fit.scene),
}
