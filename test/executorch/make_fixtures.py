"""Writes fixtures/: cases in the form that scripts/check_executorch.py reads. Needs torch, torchao and executorch.

Each holds an export, the executorch.pte that ExecuTorch makes of it, and PyTorch's outputs for two calls.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from executorch.backends.xnnpack.partition.config import LinearConfig, SigmoidConfig
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config
from executorch.backends.xnnpack.utils import configs
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from torch import nn
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.utils import unwrap_tensor_subclass

FOLDER = Path(__file__).parent / "fixtures"
FLOAT = {"rtol": 1e-4, "atol": 1e-5}
QUANTIZED = {"min_sqnr_db": 35}
ROWS = ({0: torch.export.Dim("rows", max=6)},)


class Shifted(nn.Module):
    """Its shift is no weight, so ExecuTorch passes it to the delegate as an argument."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 3)
        self.register_buffer("shift", torch.randn(3))

    def forward(self, x):
        hidden = self.linear(x)
        return torch.sigmoid(hidden + self.shift), hidden


class Viewed(nn.Module):
    """A static view between two delegate calls has no instruction of its own."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 6)

    def forward(self, x):
        return torch.sigmoid(self.linear(x).view(4, 3))


class Accumulated(nn.Module):
    def forward(self, x):
        return torch.sigmoid(x).cumsum(1)


def quantized(model, calls, shapes, **options):
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(is_per_channel=True, **options))
    observed = prepare_pt2e(torch.export.export(model, calls[0], dynamic_shapes=shapes).module(), quantizer)
    for call in calls:
        observed(*call)
    return convert_pt2e(observed)


def write(name, model, calls, shapes=None, bar=FLOAT, partitioner=None, **backend):
    folder = FOLDER / name
    folder.mkdir(parents=True)
    program = torch.export.export(model, calls[0], dynamic_shapes=shapes)
    lowered = to_edge_transform_and_lower(
        program,
        partitioner=[partitioner or XnnpackPartitioner()],
        compile_config=configs.get_xnnpack_edge_compile_config(),
    ).to_executorch(ExecutorchBackendConfig(**backend))
    (folder / "executorch.pte").write_bytes(lowered.buffer)
    lowered.write_tensor_data_to_file(folder)
    plan = lowered.executorch_program.execution_plan[0]
    print(name, len(plan.delegates), "delegates;", [operator.name for operator in plan.operators])

    program = torch.export.export(model, calls[0], dynamic_shapes=shapes)
    for node in program.graph.nodes:
        for key in ("stack_trace", "from_node", "custom"):  # The first holds this machine's paths.
            node.meta.pop(key, None)
    torch.export.save(program, folder / "model.pt2")
    for index, call in enumerate(calls):
        outputs = torch.utils._pytree.tree_leaves(model(*call))
        np.savez(folder / f"in{index}.npz", *[x.contiguous() for x in call])
        np.savez(folder / f"want{index}.npz", *[y.contiguous() for y in outputs])
    (folder / "case.json").write_text(json.dumps(bar) + "\n")


def rows(width, *counts):
    return [(torch.randn(count, width),) for count in counts]


@torch.no_grad()
def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)

    image = ({2: torch.export.Dim("height", min=4, max=12), 3: torch.export.Dim("width", min=4, max=9)},)
    images = [(torch.randn(1, 3, 6, 5),), (torch.randn(1, 3, 11, 4),)]
    convolution = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()).eval()
    write("channels_last", convolution, [(x.to(memory_format=torch.channels_last),) for (x,) in images], image)
    write("int8", quantized(convolution, images, image), images, image, QUANTIZED)

    one_node_each = XnnpackPartitioner(per_op_mode=True)
    write("inline_calls", Shifted(), rows(4, 2, 5), ROWS, partitioner=one_node_each, extract_delegate_segments=False)
    write("views", Viewed(), rows(4, 2, 2), partitioner=XnnpackPartitioner(configs=[LinearConfig, SigmoidConfig]))
    write("undelegated", Accumulated(), rows(4, 2, 2))

    calls = rows(4, 2, 2)
    tagged = torch.export.export(Shifted(), calls[0]).module()
    delegate_external_constants_pass_unlifted(tagged, lambda node: "weights" if "linear" in node.name else None)
    write("external", tagged, calls, external_constants=True)

    calls = rows(64, 2, 5)
    linear = nn.Sequential(nn.Linear(64, 6)).eval()
    write("dynamic_int8", quantized(linear, calls, ROWS, is_dynamic=True), calls, ROWS, QUANTIZED)
    quantize_(linear, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32)))
    write("8da4w", unwrap_tensor_subclass(linear), calls, ROWS, QUANTIZED)


if __name__ == "__main__":
    main()
