"""What a process costs. Linux only."""

from pathlib import Path


def memory_mb(field: str) -> float:
    """A field of this process's status, such as VmRSS."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024
