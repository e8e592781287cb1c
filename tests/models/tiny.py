"""Options that make each model small enough to test in a moment."""

import torch

_CELLS = {"width": 8, "layers": 2, "kernel": 3, "patch": 2}
_SHELL = {"width": 4, "hidden": 16, "levels": 1, "blocks": 3}
_METAFORMERS = (
    *("tau", "gsta", "vit", "swin", "uniformer", "mlp-mixer"),
    *("convmixer", "poolformer", "convnext", "van", "hornet", "moganet"),
)

TINY = {
    "wast": {"width": 2, "blocks": 1},
    "wast-released": {"width": 2, "blocks": 1},
    **dict.fromkeys(("convlstm", "predrnn", "predrnn++", "predrnnv2", "mim", "e3d-lstm"), _CELLS),
    "mau": {"width": 8, "layers": 2, "kernel": 3, "shrink": 2},
    "prednet": {"widths": [4, 8]},
    "phydnet": {"width": 8, "lstm_widths": [8]},
    "crevnet": {"blocks": [1, 2], "layers": 2},
    "dmvfn": {"widths": [8, 8, 8], "scales": [2, 1, 1], "router_width": 4},
    "simvp": _SHELL | {"blocks": 2},
    **{name: _SHELL | {"mlp_ratio": 2} for name in _METAFORMERS},
}


def unsettled(network):
    """Move weights and statistics off their initial values, where many layers do nothing."""
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, tensor in network.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5, generator=random)
            elif tensor.is_floating_point():
                spread = 0.2 if tensor.ndim < 2 else 0.02
                tensor.add_(spread * torch.randn(tensor.shape, generator=random))
    return network.eval()
