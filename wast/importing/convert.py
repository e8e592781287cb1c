"""From a saved run to a pipeline that takes frames in the data's own units."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from wast.errors import InputError, unknown
from wast.forecasters import Card, Pipeline, Preprocessing
from wast.importing import recurrent, released, simvp
from wast.importing.datasets import FEEDS, Feed, dataset_of
from wast.importing.saved import read_saved
from wast.importing.settings import read_settings
from wast.importing.translation import Settings, Weights

_TRANSLATORS = recurrent.TRANSLATORS | released.TRANSLATORS | simvp.TRANSLATORS
_VERSIONS = ("0.3", "1.0")


def import_weights(
    weights: str | Path,
    config: str | Path | None = None,
    *,
    dataset: str | None = None,
    in_shape: Sequence[int] | None = None,
    out_frames: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    openstl: str | None = None,
) -> Pipeline:
    """Rebuild the model in an OpenSTL `.pth` or `.ckpt` file, ready for `save_checkpoint`.

    `config` is a config file or `model_param.json`, by default the one in the run's folder. The
    other arguments supply, or overrule, what those files say: OpenSTL's `dataname`, the shapes, the
    `(x - mean) / std` by channel that took the data to the network, and OpenSTL's version.
    """
    path = Path(weights).expanduser()
    state, recorded = read_saved(path)
    if dataset and dataset not in FEEDS:
        raise unknown("OpenSTL data set", dataset, FEEDS)
    if openstl not in (None, *_VERSIONS):
        raise unknown("OpenSTL version", str(openstl), _VERSIONS)
    given: dict[str, Any] = {
        "dataname": dataset,
        "in_shape": in_shape,
        "aft_seq_length": out_frames,
    }
    given |= {"test_mean": mean, "test_std": std, "openstl": openstl}
    settings = _settings(path, config, [recorded, given])
    method = str(settings["method"]).lower()
    if method not in _TRANSLATORS:
        raise unknown("importable method", method, sorted(_TRANSLATORS))
    feed = FEEDS.get(settings.get("dataname", ""))
    try:
        translation = _TRANSLATORS[method](settings, state)
        card = Card(
            translation.model,
            translation.options,
            tuple(settings["in_shape"]),
            settings["aft_seq_length"],
            _preprocessing(settings, feed),
            trained_on={"name": settings.get("dataname", "data of its own")}
            | ({"picture": feed.picture, "units": feed.units} if feed else {}),
            training={"imported_from": path.name},
        )
        pipeline = Pipeline(card)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise _misfit(path, f"{type(error).__name__}: {error}") from error
    _fill(pipeline.network, translation.weights, path)
    return pipeline.eval()


def _settings(path: Path, config: str | Path | None, later: list[dict[str, Any]]) -> Settings:
    """Gather the config and then the `later` sources, each overruling those before it."""
    beside = (folder / "model_param.json" for folder in path.absolute().parents[:2])
    file = Path(config).expanduser() if config else next(filter(Path.is_file, beside), None)
    sources = [{"dataname": dataset_of(file)}, read_settings(file)] if file else []
    settings = Settings(
        (key, value)
        for source in sources + later
        for key, value in source.items()
        if value is not None
    )
    if "method" not in settings:
        raise InputError(
            f"Nothing says which model {path.name} holds; give its config file or model_param.json"
            " with --config."
        )
    if "in_shape" not in settings:
        if settings.get("dataname") not in FEEDS:
            raise InputError(
                f"Nothing says what frames {path.name} was trained on; name OpenSTL's data set, as"
                " in --dataset mmnist, or give --in-shape, as in 10,1,64,64."
            )
        settings["in_shape"] = FEEDS[settings["dataname"]].in_shape
    match settings["in_shape"]:
        case [int(), int(), int(), int()]:
            pass
        case shape:
            raise InputError(f"The input shape must be frames,channels,height,width, not {shape}.")
    # Only the Lightning version has this setting.
    settings.setdefault("openstl", "1.0" if "metric_for_bestckpt" in settings else "0.3")
    feed = FEEDS.get(settings.get("dataname", ""))
    settings.setdefault("aft_seq_length", feed.out_frames if feed else settings["in_shape"][0])
    return settings


def _preprocessing(settings: Settings, feed: Feed | None) -> Preprocessing:
    if str(settings.get("dataname")).startswith("weather") and not (
        "test_mean" in settings and "test_std" in settings
    ):
        raise InputError(
            "Weather weights take standardised values, and these files do not record how; give the"
            " training years' --mean and --std, or 0 and 1 for data that is standardised already."
        )
    channels = settings["in_shape"][1]
    mean, std = (
        np.ravel(settings.get(key, usual)).astype(float)
        for key, usual in (
            ("test_mean", (feed and feed.mean) or 0),
            ("test_std", (feed and feed.std) or 1),
        )
    )
    if not ({len(mean), len(std)} <= {1, channels} and np.isfinite([*mean, *std]).all()) or (
        min(std) <= 0
    ):
        raise InputError(
            f"The mean and std must each be one finite number, or one for each of {channels}"
            " channels, and the std must be above zero."
        )
    bgr = bool(feed and feed.bgr)
    if (mean == 0).all() and (std == 1).all():
        return Preprocessing(bgr=bgr)
    means, stds = (np.resize(values, channels).tolist() for values in (mean, std))
    return Preprocessing("dataset", means, stds, bgr=bgr)


def _fill(network: nn.Module, weights: Weights, path: Path) -> None:
    """Load `weights`, which must match the network's tensor for tensor."""
    wanted = network.state_dict()
    if lacking := sorted(wanted.keys() - weights.keys()):
        raise _misfit(path, f"nothing for {lacking[0]}")
    if spare := sorted(weights.keys() - wanted.keys()):
        raise _misfit(path, f"no place for {spare[0]}")
    for name, tensor in weights.items():
        if tensor.squeeze().shape != wanted[name].squeeze().shape:
            raise _misfit(path, f"{name} is {list(tensor.shape)}, not {list(wanted[name].shape)}")
        if not tensor.isfinite().all():
            raise InputError(f"{path.name} holds weights that are not finite; use an earlier one.")
    network.load_state_dict({name: weights[name].reshape(t.shape) for name, t in wanted.items()})


def _misfit(path: Path, detail: str) -> InputError:
    return InputError(
        f"{path.name} does not fit the model that its settings describe ({detail}); give the config"
        " and the data set of the run that saved it."
    )
