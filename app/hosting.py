"""What differs between one's own computer, a Hugging Face Space and a ZeroGPU Space."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from wast import limits

ON_A_SPACE = bool(os.environ.get("SPACE_ID"))
ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
_ZERO_GPU_FIT_SECONDS = 60  # A visitor without an account has two minutes of GPU a day.
_ZERO_GPU_SETUP_SECONDS = 25

if ZERO_GPU:
    import spaces  # The Hub installs it, and it must come before anything that touches CUDA.

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class ExplorerLimits:
    """Those of `wast.limits` that the page shows, and the ones that keep the page quick."""

    upload_bytes: int
    horizon: int
    fit_seconds: int
    side: int
    """The longer side of the working frame."""
    window_values: int
    """Values in one model's forecast; this shortens the horizon of large frames."""
    read_values: int
    """Values read at once, for a Fit or for a season of history."""
    fits: int
    """Fits that run at once."""
    visits: int
    """Open pages whose uploads are kept; the one unused for longest goes first."""
    stored_bytes: int
    """All visitors' uploads together."""
    idle_seconds: int


def _limits() -> ExplorerLimits:
    shared = limits.current()
    return ExplorerLimits(
        upload_bytes=shared.upload_bytes,
        horizon=min(shared.horizon, 48 if ON_A_SPACE else 96),
        fit_seconds=min(shared.fit_seconds, _ZERO_GPU_FIT_SECONDS if ZERO_GPU else 3600),
        side=512 if ON_A_SPACE else 1024,
        window_values=2**22 if ON_A_SPACE else 2**23,
        read_values=2**25 if ON_A_SPACE else 2**26,
        fits=1 if ON_A_SPACE else 2,
        visits=64,
        stored_bytes=(10 if ON_A_SPACE else 2) * shared.upload_bytes,
        idle_seconds=3600 if ON_A_SPACE else 24 * 3600,
    )


LIMITS = _limits()


def on_gpu(function: Function) -> Function:
    """On ZeroGPU, lend `function` a GPU for its argument `seconds`; elsewhere leave it alone.

    It then runs in another process, so its arguments and what it yields must pickle.
    """
    if not ZERO_GPU:
        return function
    return spaces.GPU(duration=lambda *_, seconds, **__: seconds + _ZERO_GPU_SETUP_SECONDS)(
        function
    )
