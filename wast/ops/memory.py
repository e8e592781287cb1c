"""Keep the C allocator from handing a training step's memory back after every step."""

import ctypes
import platform
from functools import cache

# From glibc's malloc.h. 32 MB is as far as glibc raises the second threshold by itself.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES, _LARGEST_POOLED_BYTES = 2**31 - 1, 32 * 2**20


@cache
def keep_freed_memory() -> None:
    """Let up to 2 GB that the process has freed stay with it, for the next step to use.

    Otherwise glibc returns it to the system when a backward pass ends, and a third of each step
    on the CPU goes into faulting the same pages in again.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_POOLED_BYTES)
