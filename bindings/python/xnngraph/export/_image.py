"""Models that label images, with their processor's work as part of the graph."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import PIL.Image
import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from ._job import Job, Recorded, load_model, refuse, refuse_context, trace

LONGEST_SIDE = 16384


@dataclass(frozen=True)
class Geometry:
    """A resize and then a crop from the middle, of uint8 [height, width, 3], giving [1, 3, *crop]."""

    crop: tuple[int, int]
    mode: str
    extra: int
    """By how much the resized image, or its shorter side, exceeds the crop."""
    keeps_aspect: bool
    rounds_to_even: bool

    def __call__(self, pixels: Tensor) -> Tensor:
        size = [side + self.extra for side in self.crop]
        if self.keeps_aspect:
            shorter = torch.sym_min(*pixels.shape[:2])
            size = [side * max(size) // shorter for side in pixels.shape[:2]]
        image = pixels.permute(2, 0, 1)[None]
        image = nn.functional.interpolate(image, size, mode=self.mode, antialias=self.mode != "nearest-exact")
        for axis, (side, kept) in enumerate(zip(size, self.crop, strict=True), start=2):
            if self.keeps_aspect or self.extra:
                start = (side - kept + self.rounds_to_even * ((side - kept) // 2 % 2)) // 2
                image = image.index_select(axis, torch.arange(kept) + start)
        return image


def geometries(crop: tuple[int, int]) -> Iterator[Geometry]:
    modes, flags = ("bilinear", "bicubic", "nearest-exact"), (False, True)
    for extra, mode, keeps_aspect, rounds in itertools.product(range(max(crop) // 2), modes, flags, flags):
        yield Geometry(crop, mode, extra, keeps_aspect, rounds)


def noise(height: int, width: int) -> Tensor:
    return torch.randint(256, (height, width, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


class Preparation(nn.Module):
    """What a processor does. Each family spells its settings in its own way, so they are measured from its results."""

    def __init__(self, processor: Any) -> None:
        super().__init__()

        def prepared(pixels: Tensor) -> Tensor:
            return processor(images=PIL.Image.fromarray(pixels.numpy()), return_tensors="pt")["pixel_values"]

        colours = (255 * torch.eye(4, 3)).to(torch.uint8)  # Red, green, blue and black.
        *primaries, black = (prepared(colour.repeat(64, 64, 1))[0, :, 0, 0] for colour in colours)
        slopes = (torch.stack(primaries) - black) / 255
        self.order = slopes.abs().argmax(0).tolist()
        self.scale = nn.Buffer(slopes.sum(0)[:, None, None])
        self.offset = nn.Buffer(black[:, None, None].clone())

        sizes = ((97, 141), (401, 262), (300, 431), (123, 100), (260, 333), (90, 131), (151, 99), (77, 78))
        probes = [(image, (prepared(image) - self.offset) / self.scale) for image in itertools.starmap(noise, sizes)]
        shape = probes[0][1].shape

        def fits(geometry: Geometry) -> bool:
            """To half a level of 255 in the mean: libraries round their filters differently."""
            return all((geometry(image)[:, self.order] - wanted).abs().mean() < 0.5 for image, wanted in probes)

        is_fixed = len(shape) == 4 and all(wanted.shape == shape for _, wanted in probes)
        found = next(filter(fits, geometries((shape[2], shape[3]))), None) if is_fixed else None
        self.geometry = found or refuse(f"the {type(processor).__name__} does more than resize, crop and normalize")

    def forward(self, pixels: Tensor) -> Tensor:
        image = self.geometry(pixels)
        return (image if self.order == [0, 1, 2] else image[:, self.order]).float() * self.scale + self.offset


class Scores(nn.Module):
    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__()
        self.model, self.prepare = model, Preparation(processor)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        logits = self.model(pixel_values=self.prepare(pixels)).logits[0]
        are_independent = self.model.config.problem_type == "multi_label_classification" or len(logits) == 1
        return {"scores": logits.sigmoid() if are_independent else logits.softmax(0)}


class ImageLabels(Job):
    purpose = "to label images"

    def __init__(self, source: str, context: int | None) -> None:
        refuse_context(context)
        model = load_model(transformers.AutoModelForImageClassification, source, unused="num_batches_tracked")
        if model.config.problem_type == "regression":
            refuse(f"{source} gives quantities, not labels")
        self.module = Scores(model, transformers.AutoImageProcessor.from_pretrained(source))
        waves = torch.arange(60)[:, None, None] / 7 + torch.arange(80)[:, None] * torch.tensor([0.1, 0.2, -0.3])
        self.image = (127 + 120 * waves.sin()).to(torch.uint8)

    def settings(self) -> dict[str, Any]:
        config = self.module.model.config
        return {"task": "classify", "labels": [config.id2label[index] for index in range(config.num_labels)]}

    def record(self) -> list[Recorded]:
        return [Recorded("forward", (self.image,), (self.module(self.image)["scores"],))]

    def programs(self) -> dict[str, ExportedProgram]:
        side = Dim.DYNAMIC(min=1, max=LONGEST_SIDE)
        return {"forward": trace(self.module, (self.image,), ({0: side, 1: side},))}
