"""OpenSTL's SimVP, under each of its translators."""

from typing import Any

import torch
from einops import rearrange

from wast.errors import unknown
from wast.importing.translation import Settings, Translation, Translator, Weights, rename

Rules = list[tuple[str, str | None]]

_MIXER, _MLP = "space.branch.mixer", "channels.branch.mlp"

# Within a block. Its own rules come first, and leave to these the names that most blocks share.
_COMMON: Rules = [
    (r"^norm1", "space.branch.norm"),
    (r"^norm2", "channels.branch.norm"),
    (r"^(layer_scale_|gamma_?)1", "space.scale"),
    (r"^(layer_scale_|gamma_?)2", "channels.scale"),
    (r"^attn\.(proj_1|qkv)", f"{_MIXER}.enter"),
    (r"^attn\.proj(_2)?", f"{_MIXER}.leave"),
    (r"^(mlp|mlp_channels)\.", f"{_MLP}."),
    (r"\.fc1\.", ".expand."),
    (r"(\.dwconv)+\.", ".near."),
    (r"\.fc2\.", ".project."),
]
_LARGE_KERNEL: Rules = [
    (r"^attn\.spatial_gating_unit", _MIXER),
    (r"\.conv0", ".survey.near"),
    (r"\.conv_spatial", ".survey.far"),
    (r"\.conv1", ".survey.across"),
    (r"\.fc\.0", ".gate.squeeze"),
    (r"\.fc\.2", ".gate.excite"),
]
_BLOCKS: dict[str, Rules] = {
    "gsta": _LARGE_KERNEL,
    "tau": _LARGE_KERNEL,
    "van": _LARGE_KERNEL,
    "vit": [],
    "poolformer": [],
    "swin": [
        (r"attn_mask|relative_position_index", None),
        (r"^attn\.relative_position_bias_table", f"{_MIXER}.bias"),
    ],
    "uniformer": [
        (r"^pos_embed", "position.branch.near"),
        (r"^conv1", f"{_MIXER}.enter"),
        (r"^attn(?=\.(weight|bias))", f"{_MIXER}.near"),
        (r"^conv2", f"{_MIXER}.leave"),
    ],
    "mlp-mixer": [(r"^mlp_tokens", f"{_MIXER}.across")],
    "convmixer": [
        (r"^conv_dw", "space.branch.conv"),
        (r"^norm_1", "space.branch.norm"),
        (r"^conv_pw", "channels.conv"),
        (r"^norm_2", "channels.norm"),
    ],
    "convnext": [(r"^conv_dw", "near"), (r"^(?=near|norm|mlp)", "branch."), (r"^gamma", "scale")],
    "hornet": [
        (r"^gnconv\.dwconv", f"{_MIXER}.gates.near"),
        (r"^gnconv\.pws", f"{_MIXER}.steps"),
        (r"^gnconv\.proj_out", f"{_MIXER}.steps.3"),
        (r"^gnconv\.proj_in", f"{_MIXER}.values"),
        (r"^pwconv", "mlp.fc"),
    ],
    "moganet": [
        (r"^attn\.sigma", f"{_MIXER}.contrast"),
        (r"^attn\.gate", f"{_MIXER}.gate"),
        (r"^attn\.value\.DW_conv0", f"{_MIXER}.near"),
        (r"^attn\.value\.DW_conv1", f"{_MIXER}.middle"),
        (r"^attn\.value\.DW_conv2", f"{_MIXER}.far"),
        (r"^attn\.value\.PW_conv", f"{_MIXER}.across"),
        (r"^mlp\.sigma", "mlp.aggregate.contrast"),
        (r"^mlp\.decompose", "mlp.aggregate.summary"),
    ],
}
_SPELLINGS = {"incepu": "simvp", "mlp": "mlp-mixer", "mlpmixer": "mlp-mixer", "moga": "moganet"}


def _shell_rules(stages: int, blocks: int) -> Rules:
    return [
        (r"^enc\.enc\.0\.conv", "stem"),
        *((rf"^enc\.enc\.{i + 1}\.conv", f"encoder.{i}") for i in range(stages)),
        (rf"^dec\.dec\.{stages - 1}\.conv", "head"),
        (r"^dec\.dec\.(\d+)\.conv", r"decoder.\1"),
        (r"^dec\.readout", "readout"),
        (r"^hid\.enc(\.\d+\.(conv1|layers))", r"translator.inward\1"),
        (r"^hid\.dec\.0", "translator.turn"),
        *((rf"^hid\.dec\.{i + 1}\.", f"translator.outward.{i}.") for i in range(blocks)),
        (r"^(translator.*)\.conv1", r"\1.narrow"),
        (r"^(translator.*)\.layers", r"\1.branches"),
        (r"^hid\.enc", "translator"),
        (r"\.reduction", ".resize"),
    ]


def _block_weights(model: str, weights: Weights) -> Weights:
    weights = rename(weights, _BLOCKS.get(model, []) + _COMMON)
    if (
        model == "hornet"
    ):  # One projection there; here the values and the gates each have their own.
        for kind in ("weight", "bias"):
            both = weights[f"{_MIXER}.values.{kind}"]
            parts = torch.tensor_split(both, [len(both) // 16])
            weights[f"{_MIXER}.values.{kind}"], weights[f"{_MIXER}.gates.enter.{kind}"] = parts
    return weights


def translate(settings: Settings, weights: Weights) -> Translation:
    kind = settings.get("model_type", "gsta").lower()
    model = _SPELLINGS.get(kind, kind)
    if model not in (*_BLOCKS, "simvp"):
        raise unknown("SimVP model_type", kind, [*_BLOCKS, "incepu"])
    # The fallbacks are OpenSTL's own.
    options: dict[str, Any] = {
        "width": settings.get("hid_S", 16),
        "hidden": settings.get("hid_T", 256),
        "levels": settings.get("N_S", 4) // 2,
        "blocks": settings.get("N_T", 4),
        "encoder_kernel": settings.get("spatio_kernel_enc", 3),
        "decoder_kernel": settings.get("spatio_kernel_dec", 3),
    }
    if model != "simvp":
        options["mlp_ratio"] = settings.get("mlp_ratio", 8.0)
        options["drop_path"] = settings.get("drop_path", 0.0)
    if model == "tau":
        options["regulariser"] = settings.get("alpha", 0.0)
    if model == "swin":
        options["wrap"] = True

    weights = rename(weights, _shell_rules(2 * options["levels"], options["blocks"]))
    for name in [name for name in weights if ".conv.0." in name]:  # Those before a pixel shuffle.
        corners = rearrange(weights.pop(name), "(c corner) ... -> (corner c) ...", corner=4)
        weights[name.replace(".conv.0.", ".conv.")] = corners
    for index in range(options["blocks"]):
        prefix = f"translator.{index}.block."
        names = [name for name in weights if name.startswith(prefix)]
        block = _block_weights(model, {n.removeprefix(prefix): weights.pop(n) for n in names})
        weights |= {prefix + name: tensor for name, tensor in block.items()}
    return Translation(model, options, weights)


TRANSLATORS: dict[str, Translator] = {"simvp": translate, "tau": translate}
