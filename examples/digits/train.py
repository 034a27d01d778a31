"""Trains the demo's digit classifier, and writes digits.pt2 and samples.npz beside this script.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository,
1998, CC BY 4.0), as scikit-learn ships it: 1,797 images of 8x8 pixels. Needs torch and scikit-learn.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).parent
HELD_OUT = 297
EPOCHS = 15


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def train(images: Tensor, labels: Tensor) -> nn.Module:
    model = nn.Sequential(block(1, 16), block(16, 32), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 4 * 4, 10))
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model


class Classifier(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return self.network(images).softmax(dim=1)


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    model = Classifier(train(images[:-HELD_OUT], labels[:-HELD_OUT])).eval()

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    accuracy = (model(images).argmax(dim=1) == labels).float().mean()
    print(f"accuracy on {HELD_OUT} held-out images: {accuracy:.1%}")

    # The first held-out image of each digit, from 0 to 9.
    samples = images[[labels.tolist().index(digit) for digit in range(10)]]
    np.savez_compressed(HERE / "samples.npz", images=samples.numpy())
    program = torch.export.export(model, (samples,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds this machine's paths.
    torch.export.save(program, HERE / "digits.pt2")


if __name__ == "__main__":
    main()
