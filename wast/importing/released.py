"""WaST as trained with its authors' code, which is a fork of OpenSTL."""

import re
from typing import Any

from torch import Tensor

from wast.importing.translation import Settings, Translation, Translator, Weights, rename

_RULES: list[tuple[str, str | None]] = [
    (r"\.filters$|layer_scale_2", None),  # Constants, and a scale that the release never applies.
    (r"^conv_in", "stem"),
    (r"^conv_out\.0", "head_norm.0"),
    (r"^conv_out\.2", "head"),
    (r"^wavelet_embed1\.conv_0", "embeddings.0.before"),
    (r"^wavelet_embed1\.conv_1", "embeddings.0.after"),
    (r"^wavelet_embed1\.conv_emb", "embeddings.0.prior"),
    (r"^wavelet_recon1\.conv_0", "reconstructions.0.approximation"),
    (r"^translator2\.concat_block", "merges.0"),
    (r"^translator1\.blocks", "stacks.0"),
    (r"^translator2\.blocks", "stacks.3"),
    (r"layer_scale_1", "frequency_scale"),
    (r"\.norm1", ".frequency_mixer.norm"),
    (r"\.lk1", ".frequency_mixer.tall"),
    (r"\.lk2", ".frequency_mixer.wide"),
    (r"\.sk", ".frequency_mixer.small"),
    (r"\.(low|high)_frequency_attn", r".frequency_mixer.\1"),
    (r"(low|high)\.conv1", r"\1.shared"),
    (r"(low|high)\.bn1", r"\1.norm"),
    (r"\.conv_h\.", ".horizontal."),
    (r"\.conv_w\.", ".vertical."),
    (r"\.norm2", ".temporal_mixer.norm"),
    (r"\.conv_pw\.", ".expand.0."),
    (r"\.bn1", ".expand.1"),
    (r"\.conv_dw", ".local.0"),
    (r"\.bn2", ".local.1"),
    (r"\.se\.conv_reduce", ".attention.squeeze"),
    (r"\.se\.conv_expand", ".attention.excite"),
    (r"\.conv_pwl", ".project.0"),
    (r"\.bn3", ".project.1"),
]

# Blocks there see channel × time, and here time × channel. These tensors write or read that axis.
_WRITERS = re.compile(r"^merges|_scale$|mixer\.(norm|tall|wide|small|project)|horizontal|vertical")
_READERS = re.compile(r"(shared|expand\.0)\.weight")
# The release refines these bands in one grouped layer, in this order.
_DETAILS = ("LHL", "LHH", "HLL", "HLH", "HHL", "HHH")


def _time_first(tensor: Tensor, axis: int, frames: int, parts: int = 1) -> Tensor:
    split = tensor.unflatten(axis, (parts, -1, frames))
    return split.transpose(axis + 1, axis + 2).flatten(axis, axis + 2)


def translate(settings: Settings, weights: Weights) -> Translation:
    frames, blocks = settings["in_shape"][0], list(settings.get("block_list", (2, 2, 2)))
    early = blocks[1] - blocks[1] // 2  # Here the middle stage is two stacks.
    places = [f"1.{i}" if i < early else f"2.{i - early}" for i in range(blocks[1])]
    middle = [
        (rf"^bottleneck_translator\.blocks\.{i}\.", f"stacks.{place}.")
        for i, place in enumerate(places)
    ]
    ours = {}
    for name, tensor in rename(weights, [*middle, *_RULES]).items():
        if tensor.ndim and _WRITERS.search(name):
            tensor = _time_first(tensor, 0, frames)
        if _READERS.search(name):
            tensor = _time_first(tensor, 1, frames)
        if name == "merges.0.weight":  # It reads the features and the skip side by side.
            tensor = _time_first(tensor, 1, frames, parts=2)
        if (rest := name.removeprefix("wavelet_recon1.conv_hi.")) != name:
            shares = tensor.chunk(6) if tensor.ndim else [tensor] * 6
            for band, share in zip(_DETAILS, shares, strict=True):
                ours[f"reconstructions.0.details.{band}.{rest}"] = share
        else:
            ours[name] = tensor
    options: dict[str, Any] = {
        "width": settings["encoder_dim"],
        "blocks": blocks,
        "expansion": settings.get("mlp_ratio", 4.0),
        "drop_path": settings.get("drop_path", 0.0),
        "hffl_weight": settings.get("loss_weight", 0.0),
    }
    return Translation("wast-released", options, ours)


TRANSLATORS: dict[str, Translator] = {"wast": translate}
