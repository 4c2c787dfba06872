"""PyTorch's side of each feature, set up as in the race."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..engines import Job
from ..engines.pytorch import Apply, Recurrent
from .cases import VALIDATION, Case, Size, data


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Padded(nn.Module):
    """Runs over the padding and picks each row's last step, which on a CPU is quicker than a packed sequence."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.cell, self.head = nn.LSTM(channels, width, batch_first=True), nn.Linear(width, 1)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return self.head(self.cell(x)[0][torch.arange(len(x)), lengths - 1])


def _network(name: str, size: Size) -> nn.Module:
    channels, width, wide = size.channels, size.width, size.width * size.width // 16
    if name == "lengths":
        return Padded(channels, width)

    def conv(inputs: int = channels) -> list[nn.Module]:
        return [nn.Conv1d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]

    def dense(inputs: int, units: int) -> list[nn.Module]:
        return [nn.Linear(inputs, units), nn.ReLU(inplace=True)]

    def head(time_axis: int = 2) -> list[nn.Module]:
        return [Apply(lambda x: x.mean(time_axis)), nn.Linear(width, 1)]

    layers = {
        "plain": lambda: [*conv(), *head()],
        "BatchNorm": lambda: [*conv(), nn.BatchNorm1d(width), *head()],
        "LayerNorm": lambda: [*dense(channels, width), nn.LayerNorm(width), *head(1)],
        "dropout": lambda: [*conv(), nn.Dropout(0.2), *head()],
        "max pooling": lambda: [*conv(), nn.MaxPool1d(4), *head()],
        "average pooling": lambda: [*conv(), nn.AvgPool1d(4), *head()],
        "global max pooling": lambda: [*conv(), Apply(lambda x: x.amax(2)), nn.Linear(width, 1)],
        "softmax and cross-entropy": lambda: [nn.Linear(channels, size.classes)],
        "embedding": lambda: [nn.Embedding(size.classes, width), *head(1)],
        "strided convolution": lambda: [*conv(), nn.Conv1d(width, width, 5, stride=2), nn.ReLU(inplace=True), *head()],
        "bidirectional LSTM": lambda: [
            Recurrent(nn.LSTM(channels, width, batch_first=True, bidirectional=True), sequences=False),
            nn.Linear(2 * width, 1),
        ],
        "skips": lambda: [*conv(), Skip(*conv(width)), Skip(*conv(width)), *head()],
        "deep": lambda: [*(part for n in (channels, wide, wide, wide) for part in dense(n, wide)), nn.Linear(wide, 1)],
    }
    return nn.Sequential(*layers[name]())


def job(case: Case, size: Size) -> Job:
    x, y, *lengths = (torch.from_numpy(array) for array in data(case, size) if array is not None)
    build = partial(_network, case.network, size)
    model, folder = build().train(case.call in ("fit", "validate")), TemporaryDirectory()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    loss_of = functional.cross_entropy if y.ndim == 1 else functional.mse_loss
    channels_first = isinstance(next(model.children()), nn.Conv1d)
    if channels_first:
        x = x.transpose(1, 2) if case.given == "strided" else x.transpose(1, 2).contiguous()

    def single(values: Tensor) -> Tensor:
        return values.float() if case.given == "float64" else values

    def fit(count: int = len(x)) -> float:
        for rows in torch.randperm(count).split(size.batch):
            optimizer.zero_grad()
            *inputs, targets = (single(values.index_select(0, rows)) for values in (x, *lengths, y))
            loss = loss_of(model(*inputs), targets)
            loss.backward()
            optimizer.step()
        return loss.item()

    def validate() -> float:
        edge = round(len(x) * (1 - VALIDATION))
        fit(edge)
        with torch.inference_mode():
            batches = zip(x[edge:].split(size.batch), y[edge:].split(size.batch), strict=True)
            return sum(loss_of(model(inputs), targets).item() for inputs, targets in batches)

    def predict(model: nn.Module = model, x: Tensor = x) -> Tensor:
        with torch.inference_mode():
            output = model(single(x), *lengths)
            return output.softmax(1) if y.ndim == 1 else output

    def vjp() -> Tensor:
        dx = torch.autograd.grad(model(x.requires_grad_()), (x, *model.parameters()), y)[0]
        return dx.transpose(1, 2) if channels_first else dx

    def save() -> None:
        torch.save(model.state_dict(), Path(folder.name, "model.pt"))

    def sync() -> None:
        with Path(folder.name, "draft.pt").open("wb") as draft:
            torch.save(model.state_dict(), draft)
            draft.flush()
            os.fsync(draft.fileno())
        os.replace(draft.name, Path(folder.name, "model.pt"))

    def load() -> Tensor:
        with torch.device("meta"):  # no initial weights are drawn
            loaded = build()
        loaded.load_state_dict(torch.load(Path(folder.name, "model.pt")), assign=True)
        return predict(loaded, x[:1])

    if case.call == "load":
        save()
    calls = {function.__name__: function for function in (fit, validate, predict, vjp, save, sync, load)}
    call = calls.get(case.call, lambda: predict(build(), x[:1]))
    return Job(call, lambda: np.zeros(tuple(np.shape(call()))))
