"""What a process costs. Linux only."""

import mmap
from pathlib import Path


def memory_mb(field: str) -> float:
    """A field of this process's status, such as VmRSS."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def touch_free_memory(model: Path) -> None:
    """A virtual machine gives idle memory back to its host, and whoever takes it next waits many times as long."""
    size = 3 * model.stat().st_size + (256 << 20)
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as block:
        block.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, size, mmap.PAGESIZE):
            block[offset] = 1
