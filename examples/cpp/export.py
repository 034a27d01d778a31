"""Downloads ResNet-50, and writes resnet50.pt2 and labels.txt into a folder: export.py FOLDER"""

import sys
from pathlib import Path

import torch
import transformers

REPOSITORY = "microsoft/resnet-50"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Classifier(torch.nn.Module):
    """From RGB pixels between 0 and 1, laid out as an image decoder gives them, to probabilities."""

    def __init__(self) -> None:
        super().__init__()
        self.network = transformers.AutoModelForImageClassification.from_pretrained(REPOSITORY)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        normalized = (pixels - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_DEVIATION)
        return self.network(normalized.permute(0, 3, 1, 2)).logits.softmax(dim=1)


def main(folder: Path) -> None:
    model = Classifier().eval()
    labels = model.network.config.id2label
    (folder / "labels.txt").write_text("".join(f"{labels[index]}\n" for index in range(len(labels))))
    torch.export.save(torch.export.export(model, (torch.zeros(1, 224, 224, 3),)), folder / "resnet50.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
