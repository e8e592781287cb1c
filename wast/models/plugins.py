"""Import the modules in which users register their own models.

Only the user's environment names these. A checkpoint or a recipe names a model, never code to run.
"""

import os
import sys
import threading
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

from wast.errors import InputError

_imported: set[str] = set()
_importing = threading.RLock()


def import_plugins() -> None:
    """Import, once each, the `wast.models` entry points and what `WAST_PLUGINS` lists."""
    installed = [entry.module for entry in entry_points(group="wast.models")]
    listed = filter(None, os.environ.get("WAST_PLUGINS", "").split(os.pathsep))
    with _importing:
        for plugin in (*installed, *listed):
            if plugin not in _imported:
                _imported.add(plugin)  # First, since the plug-in may itself ask for a model.
                try:
                    _import(plugin)
                except BaseException:
                    _imported.remove(plugin)
                    raise


def _import(plugin: str) -> None:
    path = Path(plugin).expanduser().resolve()
    if path.suffix == ".py" and path.is_file():
        # Under a name of its own, so that a file called app.py or models.py shadows nothing.
        spec = spec_from_file_location(f"wast_plugin_{len(_imported)}_{path.stem}", path)
        assert spec and spec.loader
        sys.modules[spec.name] = module = module_from_spec(spec)
        sys.path.append(str(path.parent))  # It may import the files beside it.
        spec.loader.exec_module(module)
    elif all(map(str.isidentifier, parts := plugin.split("."))) and find_spec(parts[0]):
        import_module(plugin)
    else:
        raise InputError(f"There is no plug-in {plugin}; name a .py file or an installed module.")
