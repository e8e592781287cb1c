"""OpenSTL's recurrent models, from its settings and weight names to ours.

Gates are spelt as letters, to say in which order a convolution holds them: forget, input,
candidate (g), output, recall and carried memory (m), in capitals for the zigzag memory's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wast.errors import InputError
from wast.importing.translation import Settings, Translation, Translator, Weights, rename


def _regate(tensor: Tensor, theirs: str, ours: str) -> Tensor:
    gates = dict(zip(theirs, tensor.chunk(len(theirs)), strict=True))
    return torch.cat([gates[letter] for letter in ours])


def _by_position(tensor: Tensor) -> Tensor:
    """`[channel, (slot), height, width]` to `[height, width, slot × channel]`."""
    return (tensor.transpose(0, 1).flatten(0, 1) if tensor.ndim == 4 else tensor).movedim(0, -1)


def _over_slots(weight: Tensor) -> Tensor:
    """A 3D kernel that spans E3D-LSTM's window as a 2D one; any other as it is."""
    return weight.transpose(1, 2).flatten(1, 2) if weight.ndim == 5 else weight


def _move_gates(
    weights: Weights, cell: str, sources: str, target: str, theirs: str, ours: str
) -> None:
    """Join a cell's convolutions named in `sources`, and any norms after them, as `target`."""
    kernels = [weights.pop(f"{cell}.{source}.0.weight") for source in sources.split()]
    kernel = torch.cat([_over_slots(kernel) for kernel in kernels], dim=1)
    weights[f"{cell}.{target}.conv.weight"] = _regate(kernel, theirs, ours)
    for index, source in enumerate(sources.split()):
        for part in ("weight", "bias"):
            if (norm := weights.pop(f"{cell}.{source}.1.{part}", None)) is not None:
                name = f"{cell}.{target}.norms.{index}.{part}"
                weights[name] = _by_position(_regate(norm, theirs, ours))


def _require(settings: Settings, **usual: Any) -> None:
    for key, value in usual.items():
        if settings.get(key, value) != value:
            raise InputError(
                f"{settings['method']} can be imported only with {key} = {value!r}, as published,"
                f" not {settings[key]!r}."
            )


def _widths(settings: Settings) -> list[int]:
    return [int(width) for width in str(settings["num_hidden"]).split(",")]


def _is_early(settings: Settings) -> bool:
    """Whether the weights predate the move to Lightning, which mended two cells in place."""
    return settings.get("openstl", "0.3") == "0.3"


def _stack(model: str, settings: Settings, weights: Weights, **options: Any) -> Translation:
    if "stride" not in options:
        _require(settings, stride=1)
    widths = _widths(settings)
    usual = {
        "width": widths[0] if len(set(widths)) == 1 else widths,
        "layers": len(widths),
        "kernel": settings["filter_size"],
        "patch": settings["patch_size"],
        "layer_norm": bool(settings["layer_norm"]),
        "reverse_sampling": bool(settings.get("reverse_scheduled_sampling")),
    }
    weights["head.weight"] = _over_slots(weights.pop("conv_last.weight"))
    rules = [(r"^(cell_list|stlstm_layer)\.", "cells."), (r"\.conv_last\.", ".merge.")]
    return Translation(model, usual | options, rename(weights, rules))


def _cells(settings: Settings, weights: Weights, name: str) -> list[Callable[..., None]]:
    """`_move_gates` for each cell of a stack."""
    return [partial(_move_gates, weights, f"{name}.{i}") for i in range(len(_widths(settings)))]


def _convlstm(settings: Settings, weights: Weights) -> Translation:
    weights = rename(weights, [(r"\.conv_(o|last)\.", None)])  # Never used.
    for move in _cells(settings, weights, "cell_list"):
        move("conv_x conv_h", "gates", "ifgo", "figo")
    return _stack("convlstm", settings, weights, quirks=_is_early(settings))


def _spatiotemporal(move: Callable[..., None]) -> None:
    move("conv_x", "from_input", "ifgIFGo", "figoFIG")
    move("conv_h", "from_hidden", "ifgo", "figo")
    move("conv_m", "from_zigzag", "IFG", "FIG")
    move("conv_o", "from_memories", "o", "o")


def _predrnn(settings: Settings, weights: Weights) -> Translation:
    weights = rename(weights, [(r"^adapter\.", "projection.")])
    for move in _cells(settings, weights, "cell_list"):
        _spatiotemporal(move)
    if settings["method"].lower() == "predrnn":
        return _stack("predrnn", settings, weights)
    return _stack("predrnnv2", settings, weights, decoupling=settings.get("decouple_beta", 0.1))


def _predrnn_plus_plus(settings: Settings, weights: Weights) -> Translation:
    weights = rename(weights, [(r"\.conv_o\.", None)])  # Never used.
    for move in _cells(settings, weights, "cell_list"):
        move("conv_x", "from_input", "ifgIFGo", "figoFIG")
        move("conv_h", "from_hidden", "ifgo", "figo")
        move("conv_c", "from_memory", "ifg", "fig")
        move("conv_m", "from_zigzag", "IFm", "FIm")
        move("conv_c2m", "from_new_memory", "IGFo", "FIGo")
        move("conv_om", "from_new_zigzag", "o", "o")
    _move_gates(weights, "gradient_highway", "x_concat z_concat", "gates", "gi", "gi")
    rules = [(r"^cell_list\.0\.", "cells.0.0."), (r"^gradient_highway\.", "cells.0.1.")]
    return _stack("predrnn++", settings, rename(weights, rules), quirks=_is_early(settings))


def _mim(settings: Settings, weights: Weights) -> Translation:
    weights = rename(
        weights,
        [
            (r"_diff\.\d+\.conv_last\.", None),  # Never used.
            (r"^(stlstm_layer\.\d+)\.(conv_._concat|.._weight)", r"\1.steady.\2"),
        ],
    )
    for index in range(1, len(_widths(settings))):
        rule = (rf"^stlstm_layer_diff\.{index - 1}\.", f"stlstm_layer.{index}.changing.")
        weights = rename(weights, [rule])
        for lstm in (f"stlstm_layer.{index}.changing", f"stlstm_layer.{index}.steady"):
            _move_gates(weights, lstm, "conv_x_concat conv_h_concat", "gates", "igfo", "figo")
            peepholes = torch.cat([weights.pop(f"{lstm}.{name}_weight") for name in ("ct", "oc")])
            weights[f"{lstm}.peepholes"] = _by_position(_regate(peepholes, "ifo", "fio"))
    first, *others = _cells(settings, weights, "stlstm_layer")
    _spatiotemporal(first)
    for move in others:
        move("conv_x_cc", "from_input", "igfo", "figo")
        move("conv_t_cc", "from_hidden", "igo", "igo")
        move("conv_s_cc", "from_zigzag", "IGFo", "FIGo")
    return _stack("mim", settings, weights)


def _e3d(settings: Settings, weights: Weights) -> Translation:
    weights = rename(weights, [(r"\.conv3d\.", "."), (r"\._norm_c_t\.", ".norm.")])
    weights |= {name: _by_position(norm) for name, norm in weights.items() if ".norm." in name}
    for move in _cells(settings, weights, "cell_list"):
        move("conv_x", "from_input", "igroIGF", "rigoFIG")
        move("conv_h", "from_hidden", "igro", "rigo")
        move("conv_gm", "from_zigzag", "IFGm", "FIGm")
        move("conv_new_cell", "from_new_memory", "o", "o")
        move("conv_new_gm", "from_new_zigzag", "o", "o")
    weights = rename(weights, [(r"\.norms\.0\.", ".norm.")])
    stride = settings.get("stride", 1)
    # OpenSTL ignores filter_size here.
    return _stack("e3d-lstm", settings, weights, kernel=5, stride=stride, quirks=True)


def _mau(settings: Settings, weights: Weights) -> Translation:
    _require(settings, stride=1, patch_size=1)
    rules = [
        (r"^(merge|conv_last_sr)\.", None),  # Never used.
        (r"^(encoder|decoder)s\.(\d+)\.[^.]+", r"\1.\2"),
        (r"^srcnn\.0", "head"),
        (r"^cell_list", "cells"),
        (r"(conv_\w+)\.0", r"\1.conv"),
        (r"(conv_\w+)\.1", r"\1.norms.0"),
        ("conv_s_next", "query"),
        ("conv_t_next", "keep"),
        ("conv_s", "from_look"),
        ("conv_t", "from_motion"),
    ]
    weights = rename(weights, rules)
    weights |= {name: _by_position(norm) for name, norm in weights.items() if ".norms." in name}
    options = {
        "width": _widths(settings)[0],
        "layers": len(_widths(settings)),
        "kernel": settings["filter_size"],
        "shrink": settings["sr_size"],
        "span": settings["tau"],
        "residual": settings["cell_mode"] == "residual",
        "skips": settings["model_mode"] == "recall",
    }
    return Translation("mau", options, weights)


def _prednet(settings: Settings, weights: Weights) -> Translation:
    _require(settings, A_activation="relu", error_activation="relu")
    weights = dict(weights)
    _, *widths = settings["stack_sizes"]
    for level in range(len(widths) + 1):
        for part in ("weight", "bias"):
            gates = [weights.pop(f"{gate}.{level}.{part}") for gate in "fioc"]
            weights[f"gates.{level}.{part}"] = torch.cat(gates)
            # Their lists hold an activation after each convolution.
            weights[f"estimates.{level}.{part}"] = weights.pop(f"Ahat.{2 * level}.{part}")
            if level < len(widths):
                weights[f"targets.{level}.{part}"] = weights.pop(f"A.{2 * level}.{part}")
    options = {"kernel": settings["R_filt_sizes"][0], "pixel_max": settings["pixel_max"]}
    return Translation("prednet", {"widths": widths, **options, "quirks": True}, weights)


def _phydnet(settings: Settings, weights: Weights) -> Translation:
    shrink = 2 if settings["patch_size"] == 2 else 4
    rules: list[tuple[str, str | None]] = [
        (r"^(?!encoder\.)", None),  # Constants, and the cells again under a second name.
        (r"^encoder\.", ""),
        (r"^decoder_D\.upc3", "head"),
        *((rf"\.(up)?c{number}\.main", f".{number - 1}") for number in (1, 2, 3)),
        ("encoder_Ep", "to_physical"),
        ("encoder_Er", "to_residual"),
        ("decoder_Dp", "from_physical"),
        ("decoder_Dr", "from_residual"),
        (r"(..coder)_[ED]", r"\1"),
        (r"^convcell\.cell_list\.(\d)", r"residual.\1.gates"),
        (r"^phycell\.cell_list\.0", "physical"),
        (r"F\.conv1", "derivatives"),
        (r"F\.bn1", "norm"),
        (r"F\.conv2", "coefficients"),
        ("convgate", "gain"),
    ]
    weights = rename(weights, rules)
    unstrided = ("from_", "decoder.1.", *(["head."] if shrink == 2 else []))
    for name, tensor in weights.items():
        if name.startswith("residual."):
            weights[name] = _regate(tensor, "ifog", "figo")
        elif name.startswith(unstrided) and tensor.ndim == 4:
            # Without a stride, a transposed convolution is a plain one turned round.
            weights[name] = tensor.transpose(0, 1).flip(2, 3)
    return Translation("phydnet", {"shrink": shrink, "unit_range": True}, weights)


def _crevnet(settings: Settings, weights: Weights) -> Translation:
    rules = [
        (r"^frame_predictor\.att\.(\d+)\.0", r"predictors.\1.attention"),
        (r"^frame_predictor\.convlstm", "predictors"),
        (r"\.out_gate", ".emit"),
        (r"\.w1", ".merge"),
        (r"^encoder\.stack\.(\d+)\.bottleneck_block", r"couplings.\1.change"),
        # Layers move up by one after their idle dropout, which comes sooner in the first block.
        *((rf"(couplings\.0\.change)\.{i}\.", rf"\1.{i - 1}.") for i in (5, 7)),
        *((rf"(couplings\.[1-9]\d*\.change)\.{i}\.", rf"\1.{i - 1}.") for i in (7, 9)),
    ]
    weights, layers = rename(weights, rules), settings["predictor_rnn_layers"]
    for cell in (f"predictors.{index}" for index in range(layers)):
        for memory, mark in (("memory", ""), ("zigzag", "1")):
            for part in ("weight", "bias"):
                names = (f"{cell}.{gate}_gate{mark}.{part}" for gate in ("remember", "in", "cell"))
                weights[f"{cell}.{memory}_gates.{part}"] = torch.cat([*map(weights.pop, names)])
    return Translation("crevnet", {"layers": layers, "quirks": True}, weights)


def _dmvfn(settings: Settings, weights: Weights) -> Translation:
    rules = [
        (r"^stu\.", "blocks."),
        (r"\.conv0\.", ".reduce."),
        (r"\.convblock\.", ".motion."),
        (r"\.conv_sq\.", ".narrow."),
        (r"\.conv1\.0\.", ".detail.0."),
        (r"\.convblock1\.0\.", ".detail.1."),
        (r"\.lastconv\.", ".head."),
        (r"^routing\.routing\.", "router."),
        (r"^l1\.", "scores."),
    ]
    count = settings["num_block"]
    options = {
        "widths": settings["num_features"][:count],
        "scales": settings["scale"][:count],
        "router_width": settings["routing_out_channels"],
        "usage": settings["beta"],
        "decay": settings.get("gamma", 0.8),
        "unit_range": True,
    }
    return Translation("dmvfn", options, rename(weights, rules))


TRANSLATORS: dict[str, Translator] = {
    "convlstm": _convlstm,
    "crevnet": _crevnet,
    "dmvfn": _dmvfn,
    "e3dlstm": _e3d,
    "mau": _mau,
    "mim": _mim,
    "phydnet": _phydnet,
    "prednet": _prednet,
    "predrnn": _predrnn,
    "predrnnpp": _predrnn_plus_plus,
    "predrnnv2": _predrnn,
}
