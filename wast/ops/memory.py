"""Keep the C allocator from handing memory back to the system after every pass."""

import ctypes
import platform

# From glibc's malloc.h. 32 MB is as far as glibc raises the second threshold by itself.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_POOLED = 32 * 2**20

_kept = 0


def keep_freed_memory(megabytes: int = 2047) -> None:
    """Let up to this much that the process has freed stay with it, for the next pass to use.

    Otherwise glibc returns it at once, and a sixth of a forward pass and a third of a training
    step on the CPU go into faulting the same pages in again. The amount is only ever raised.
    """
    global _kept
    if megabytes > _kept:
        _kept = megabytes
        if platform.libc_ver()[0] == "glibc":
            libc = ctypes.CDLL(None)
            libc.mallopt(_M_TRIM_THRESHOLD, megabytes * 2**20)
            libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_POOLED)
