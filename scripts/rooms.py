"""Checks who includes whom, and that only base/os/ calls the operating system."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What each room may include, besides itself and base.
MAY_INCLUDE = {
    "base": "",
    "formats": "",
    "schema": "",
    "runtime": "schema third-party/pthreadpool",
    "tasks": "",
    "graph": "",
    "importers": "formats graph",
    "passes": "graph",
    "visitors": "graph schema",
    "serializer": "graph schema visitors",
    "executorch": "graph schema serializer",
    "lowering": "executorch formats graph importers passes runtime schema serializer",
    "tools": "executorch formats graph importers lowering passes runtime schema serializer tasks/text/settings.h "
    "tasks/text/common/unicode.h",
    "bindings/java": "runtime/api/named_options.h tasks/text/settings.h",
    "bindings/python": "formats lowering runtime/api tasks/text/settings.h tools",
}
OWN_SYSTEM_CALLS = "base/os"
SYSTEM_HEADERS = re.compile(
    r"(sys|mach|linux)/.*|(dirent|dlfcn|fcntl|fnmatch|io|link|malloc|process|pthread|sched|unistd|windows)\.h"
)


def lies_in(path: str, rooms: list[str]) -> bool:
    return any(Path(path).is_relative_to(room) for room in rooms)


def faults(room: str, file: Path) -> Iterator[str]:
    name = file.relative_to(ROOT).as_posix()
    allowed = ["base", room, *MAY_INCLUDE[room].split()]
    for bracket, header in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', file.read_text(), re.MULTILINE):
        if bracket == '"' and not lies_in(header, allowed):
            yield f"{name}: {room} may not include {header}"
        elif bracket == "<" and SYSTEM_HEADERS.fullmatch(header) and not lies_in(name, [OWN_SYSTEM_CALLS]):
            yield f"{name}: only {OWN_SYSTEM_CALLS} may include <{header}>"


def main() -> int:
    found = [
        fault
        for room in MAY_INCLUDE
        for file in sorted((ROOT / room).rglob("*"))
        if file.suffix in (".h", ".hpp", ".cc")
        for fault in faults(room, file)
    ]
    print(*found or [f"includes: all {len(MAY_INCLUDE)} rooms keep to the table"], sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
