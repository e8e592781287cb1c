"""Keep the C allocator from handing memory back to the system after every pass."""

import ctypes
import platform
from functools import cache

# From glibc's malloc.h. 32 MB is as far as glibc raises the second threshold by itself.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_LARGEST_POOLED = 32 * 2**20

_kept = 0.0


def keep_freed_memory(megabytes: int = 2047) -> None:
    """Let up to this much that the process has freed stay with it, for the next pass to use.

    Otherwise glibc returns it at once, and a sixth of a forward pass and a third of a training
    step on the CPU go into faulting the same pages in again. The amount is only ever raised.
    """
    global _kept
    if megabytes > _kept:
        _kept = megabytes
        _set(_M_TRIM_THRESHOLD, megabytes * 2**20)
        _set(_M_MMAP_THRESHOLD, _LARGEST_POOLED)


def prepare_to_train(tensor_bytes: int) -> None:
    """Keep enough for a training step on tensors of this size.

    With large ones a step frees more than any threshold can be set to, and glibc would map each
    afresh, so then everything is kept.
    """
    global _kept
    keep_freed_memory()
    if tensor_bytes > _LARGEST_POOLED // 2:
        _kept = float("inf")
        _set(_M_TRIM_THRESHOLD, -1)
        _set(_M_MMAP_MAX, 0)


@cache
def _set(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
