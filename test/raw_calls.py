"""Lowers and runs a model with the command, and writes its calls in a form that C and Java read without a library.

The folder gets model.xnng; inC_I and wantC_I, the bytes of input or output I of call C; and shapes.txt, with a line
"RANK SIZE..." for each input of each call in turn.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("calls", type=Path, nargs="+")
    parser.add_argument("--quantize")
    arguments = parser.parse_args()

    def xnngraph(*words):
        return subprocess.run([arguments.command, *words], check=True, stdout=subprocess.PIPE).stdout

    folder, model = arguments.folder, arguments.folder / "model.xnng"
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--quantize", arguments.quantize, "--calibrate", *arguments.calls] if arguments.quantize else []
    xnngraph("lower", arguments.model, "-o", model, *options)
    xnngraph("run", model, *arguments.calls, "-o", folder)
    ports = json.loads(xnngraph("inspect", model, "--json"))["inputs"]

    shapes = []
    for call, path in enumerate(arguments.calls):
        given = np.load(path)
        for index, port in enumerate(ports):
            array = given[port["name"] if port["name"] in given else f"arr_{index}"].astype(port["dtype"])
            array.tofile(folder / f"in{call}_{index}")
            shapes.append(" ".join(map(str, (array.ndim, *array.shape))) + "\n")
        for index, array in enumerate(np.load(folder / f"{path.stem}.npz").values()):
            array.tofile(folder / f"want{call}_{index}")
    (folder / "shapes.txt").write_text("".join(shapes))


if __name__ == "__main__":
    main()
