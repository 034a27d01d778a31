"""Writes each fuzzer's first inputs, made from the small models and arrays in the given folders."""

import argparse
import contextlib
import hashlib
import io
import json
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

LARGEST_SOURCE = 200_000
LARGEST_SEED = 32_768


def without_metadata(value):
    if isinstance(value, dict):
        return {key: {} if key == "metadata" else without_metadata(item) for key, item in value.items()}
    return [without_metadata(item) for item in value] if isinstance(value, list) else value


def listed(content, level=1):
    """A zip in the form that pt2_fuzzer.cc describes."""
    if level > 2 or not content.startswith(b"PK\3\4"):
        return content
    entries = []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            data = archive.read(name)
            if name.endswith(".json"):
                data = json.dumps(without_metadata(json.loads(data)), separators=(",", ":")).encode()
            entries.append(f"\n--{level}--{name}\n".encode() + listed(data, level + 1))
    return b"".join(entries)


def first_payload(pte):
    start = pte.index(b"XH00") - 4
    offset, size = struct.unpack_from("<IQ", pte, start + 18)
    return pte[start : start + offset + size]


def seeds_of_export(path, command):
    with contextlib.suppress(zipfile.BadZipFile):  # Some fixtures are damaged on purpose.
        yield "pt2", listed(path.read_bytes())
    if path.parent.name == "fixtures":
        yield "pt2", path.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("model.xnng", "model.pte"):
            output = Path(folder, name)
            if subprocess.run([command, "lower", path, "-o", output], capture_output=True).returncode == 0:
                yield "runtime", first_payload(output.read_bytes()) if name == "model.pte" else output.read_bytes()


def seeds_of(path, command):
    if path.suffix == ".pt2":
        yield from seeds_of_export(path, command)
    elif path.suffix == ".onnx":
        yield "onnx", path.read_bytes()
    elif path.suffix == ".xnng":
        yield "runtime", path.read_bytes()
    elif path.suffix == ".npy" or (path.suffix == ".npz" and path.parent.name == "fixtures"):
        yield "exchange", path.read_bytes()
    elif path.suffix == ".answers":
        yield "text", path.with_suffix(".json").read_bytes()
    elif path.suffix == ".jsonl":
        yield from (("text", json.loads(row)["template"].encode()) for row in path.read_bytes().splitlines())
    elif path.suffix == ".pte":
        for data in [b"\n--ptd--\n" + ptd.read_bytes() for ptd in path.parent.glob("*.ptd")] or [b""]:
            yield "exchange", path.read_bytes() + data


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path)
    parser.add_argument("corpus", type=Path, help="gets a folder for each fuzzer")
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for path in (path for folder in arguments.folders for path in sorted(folder.rglob("*.*"))):
        if path.stat().st_size > LARGEST_SOURCE:
            continue
        for fuzzer, seed in seeds_of(path, arguments.command):
            if len(seed) <= LARGEST_SEED:
                (arguments.corpus / fuzzer).mkdir(parents=True, exist_ok=True)
                (arguments.corpus / fuzzer / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
