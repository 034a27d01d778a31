"""Runs clang-tidy on the files of a build, and skips those that passed before with the same content.

It takes them in the batches that they are compiled in, since most of the time goes to headers. Files or folders that
are named are taken singly, which also shows a missing #include or an unused using-declaration.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_FOLDERS = [ROOT, ROOT / "runtime/include", ROOT / "lowering/include", ROOT / "tasks/include"]
# Whatever changes a result without being a project header.
SETTINGS = [
    "scripts/lint-requirements.txt",
    "third-party/pins.cmake",
    "schema/*/*.fbs",
    "executorch/*.fbs",
    ".clang-tidy",
    "*/.clang-tidy",
]


def compile_flags(command: str) -> list[str]:
    """The flags that affect parsing, without the precompiled header."""
    words = shlex.split(command)
    flags = ["-DHWY_COMPILE_ONLY_STATIC"]  # A kernel reads the same for every SIMD target.
    for word, following in zip(words, words[1:], strict=False):
        if word == "-isystem":
            flags += [word, following]
        elif word.startswith(("-D", "-I", "-std=", "-fno-exceptions", "-fno-rtti")):
            flags.append(word)
    return flags


def unbatched(file: Path) -> list[Path]:
    """The sources of a batch that CMake wrote, or else the file itself."""
    names = re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE) if file.parent.name == "Unity" else [file]
    return [Path(name).resolve() for name in names]


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE)
    return [folder / name for name in names for folder in (file.parent, *INCLUDE_FOLDERS) if (folder / name).is_file()]


def fingerprint(file: Path, flags: list[str]) -> str:
    files = {path for pattern in SETTINGS for path in ROOT.glob(pattern)}
    pending = [file]
    while pending:
        path = pending.pop().resolve()
        if path not in files:
            files.add(path)
            pending += direct_includes(path)
    digest = hashlib.sha256(shlex.join([str(file), *flags]).replace(str(ROOT), "").encode())
    for path in sorted(files):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def passes(file: Path, flags: list[str], cache: Path) -> bool:
    stamp = cache / fingerprint(file, flags)
    if stamp.exists():
        return True
    result = subprocess.run(["clang-tidy", "--quiet", file, "--", *flags], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("paths", type=Path, nargs="*", help="files or folders (default: all)")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    commands = json.loads((arguments.build / "compile_commands.json").read_text())
    build, named = arguments.build.resolve(), [path.resolve() for path in arguments.paths]
    flags = {
        source if named else Path(entry["file"]): compile_flags(entry["command"])
        for entry in commands
        for source in unbatched(Path(entry["file"]))
        if not source.is_relative_to(build) and any(source.is_relative_to(path) for path in named or [ROOT])
    }
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda file: passes(file, flags[file], arguments.cache), sorted(flags)))
    print(f"clang-tidy: {sum(results)} of {len(results)} pass")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
