"""The `/predict` endpoint: upload a sequence, and get back the frames that follow it."""

import secrets
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder

from wast.analysis import best_checkpoint
from wast.errors import InputError, unknown
from wast.forecasters import CLASSICAL, Forecaster, load
from wast.io import WRITE_SUFFIXES, Source, open_source, write_clip

# PNG frames make a folder, which cannot be sent; "zip" holds the same.
_FORMATS = [suffix.removeprefix(".") for suffix in WRITE_SUFFIXES if suffix != ".png"]
# One call holds up every other visitor's forecast. A global grid at 0.25° still fits.
_MOST_PIXELS = 1024 * 1024
_FRAMES_TO_CHOOSE_BY = 16


def add_api(load_model: Callable[[str], Forecaster], names: Collection[str]) -> None:
    """Add the endpoint to the open `gr.Blocks`. A visitor may name a classical forecaster or one
    of `names`, which `load_model` turns into a forecaster."""

    def find_model(name: str | None, period: int | None, source: Source) -> Forecaster:
        if not name:
            return load_model(best_checkpoint(source.read(-_FRAMES_TO_CHOOSE_BY)))
        if name in CLASSICAL:
            return load(name, period=period) if name == "seasonal" else load(name)
        if name not in names:
            raise unknown("model", name, dict.fromkeys([*names, *CLASSICAL]))
        return load_model(name)

    def predict(
        file: gr.FileData,
        model: str | None = None,
        steps: int | None = None,
        format: str | None = None,
        variable: str | None = None,
        axes: str | None = None,
        max_side: int | None = None,
        period: int | None = None,
    ) -> gr.FileData:
        """Forecast the frames after the last one of an uploaded video, array or gridded file."""
        try:
            _check_types(str, "text", model=model, format=format, variable=variable, axes=axes)
            _check_types(int, "a whole number", steps=steps, max_side=max_side, period=period)
            source = open_source(_uploaded(file), variable, axes, max_side)
            _check_source(source)
            name = _file_name(format, source)
            forecaster = find_model(model, period, source)
            forecast = forecaster.predict(source.read(-max(2, forecaster.in_frames)), steps)
            # Gradio serves its cache to whoever knows a path, and clears out what it has sent.
            path = write_clip(forecast, Path(get_upload_folder(), secrets.token_hex(16), name))
        except InputError as error:
            raise gr.Error(str(error), print_exception=False) from error
        return gr.FileData(path=str(path), orig_name=name)

    gr.api(predict, api_name="predict", concurrency_id="model")


def _check_types(kind: type, described: str, **values: object) -> None:
    """Gradio hands over any JSON, whatever the annotations say."""
    for name, value in values.items():
        if value is not None and type(value) is not kind:
            raise InputError(f"{name} must be {described}, not {value!r:.40}.")


def _uploaded(file: Any) -> Path:
    """Gradio checks a path only if the request labels it as a file, so it is checked here."""
    given = file.get("path") if isinstance(file, dict) else None
    if isinstance(given, str) and "\0" not in given:
        path = Path(given).resolve()
        if path.is_relative_to(Path(get_upload_folder()).resolve()) and path.is_file():
            return path
    raise InputError("file must be an upload; wrap its path in gradio_client.handle_file.")


def _check_source(source: Source) -> None:
    _, height, width = source.frame_shape
    if height * width > _MOST_PIXELS:
        raise InputError(
            f"Frames of {height} × {width} are too large for this endpoint; "
            "pass a max_side of 1024 or less."
        )
    if len(source.lengths) > 1:
        raise InputError(f"This file holds {len(source.lengths)} clips; upload one at a time.")


def _file_name(format: str | None, source: Source) -> str:
    suffix = (format or ("mp4" if source.picture else "nc")).lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise unknown("format", suffix, _FORMATS)
    return f"forecast.{suffix}"
