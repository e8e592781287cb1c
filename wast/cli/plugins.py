"""The `--plugin` option, which every command takes."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

Plugins = Annotated[
    list[str] | None,
    Option(
        metavar="FILE", help="A .py file or module that registers your own models or data sets."
    ),
]


def with_plugins(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the option. Its value goes in the environment, for worker processes too."""

    @wraps(command)
    def run(plugin: list[str] | None = None, **arguments: Any) -> None:
        if plugin:
            os.environ["WAST_PLUGINS"] = os.pathsep.join([os.getenv("WAST_PLUGINS", ""), *plugin])
            from wast.models.plugins import import_plugins

            import_plugins()  # At once: it may register data sets too, or be misspelt.
        command(**arguments)

    signature = inspect.signature(command, eval_str=True)
    option = inspect.Parameter(
        "plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Plugins
    )
    vars(run)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), option]
    )
    return run
