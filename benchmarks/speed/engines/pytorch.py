"""PyTorch, eager and compiled: fused Adam, denormals flushed, and data that is already in the first layer's layout."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..workloads import GATES, LEARNING_RATE, Placed, Workload
from . import Job

torch.set_flush_denormal(True)  # before the first parallel call, so that the pool's threads inherit it


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class Recurrent(nn.Module):
    def __init__(self, cell: nn.RNNBase, sequences: bool) -> None:
        super().__init__()
        self.cell, self.sequences = cell, sequences

    def forward(self, x: Tensor) -> Tensor:
        steps, state = self.cell(x)
        if self.sequences:
            return steps
        last = state[0] if isinstance(state, tuple) else state
        return torch.cat(tuple(last), 1) if self.cell.bidirectional else last[0]


def _loaded(module: Any, **weights: np.ndarray) -> Any:
    module.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
    return module


def _modules(placed: Placed, weights: dict[str, np.ndarray], channels_first: bool) -> list[nn.Module]:
    name, layer, shape = placed
    if layer.kind == "pool":
        return [nn.MaxPool1d(2)]
    if layer.kind == "mean":
        return [Apply(lambda x: x.mean(2 if channels_first else 1))]
    if layer.kind == "flatten":
        return [nn.Flatten()]
    kernel, bias = weights[f"{name}.kernel"].T, weights[f"{name}.bias"]
    if layer.kind in GATES:
        second_bias = np.zeros_like(bias)
        second_bias[-layer.width :] = weights.get(f"{name}.candidate_bias", 0)
        cell = getattr(nn, layer.kind.upper())(shape[-1], layer.width, batch_first=True)
        recurrent = weights[f"{name}.recurrent_kernel"].T
        _loaded(cell, weight_ih_l0=kernel, weight_hh_l0=recurrent, bias_ih_l0=bias, bias_hh_l0=second_bias)
        return [Recurrent(cell, layer.sequences)]
    if layer.kind == "dense":
        modules = [nn.Linear(shape[-1], layer.width)]
    else:
        even = len(set(layer.padding)) == 1
        modules = [] if even else [nn.ConstantPad1d(layer.padding, 0.0)]
        padding = layer.padding[0] if even else 0
        modules.append(nn.Conv1d(shape[-1], layer.width, layer.taps, padding=padding, dilation=layer.dilation))
    _loaded(modules[-1], weight=kernel, bias=bias)
    return [*modules, nn.ReLU(inplace=True)] if layer.relu else modules


def _wants_channels_first(placed: Placed) -> bool:
    return placed.layer.kind in ("conv1d", "pool")


def network(workload: Workload) -> nn.Module:
    weights, modules = workload.weights(), []
    channels_first = _wants_channels_first(workload.layers[0])
    for placed in workload.layers:
        if len(placed.shape) == 2 and placed.layer.kind != "mean" and channels_first != _wants_channels_first(placed):
            modules.append(Apply(lambda x: x.transpose(1, 2)))
            channels_first = not channels_first
        modules += _modules(placed, weights, channels_first)
    return nn.Sequential(*modules)


def _tensor(workload: Workload, x: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(x)
    return tensor.transpose(1, 2).contiguous() if _wants_channels_first(workload.layers[0]) else tensor


def _compile(workload: Workload, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    if workload.kinds & set(GATES):
        raise NotImplementedError("torch.compile leaves recurrent modules to eager mode")
    return torch.compile(function, dynamic=False, fullgraph=True)


def trainer(workload: Workload, compiled: bool = False, steps: int | None = None) -> Job:
    model, (inputs, targets) = network(workload), workload.data(steps)
    x, y = _tensor(workload, inputs), torch.from_numpy(targets)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)
    # Each gate has two biases here. Training both would double their learning rate, so the second is held still.
    cells = [module.cell for module in model if isinstance(module, Recurrent)]
    doubles = [(cell.bias_hh_l0, 2 * cell.hidden_size if isinstance(cell, nn.GRU) else None) for cell in cells]

    def loss_of(x: Tensor, y: Tensor) -> Tensor:
        return functional.mse_loss(model(x), y)

    if compiled:
        torch.compiler.reset()  # or earlier workloads would use up the limit on recompiling
        loss_of = _compile(workload, loss_of)
        loss_of(x[: workload.batch].clone(), y[: workload.batch].clone()).backward()

    def epoch(order: Callable[[int], Tensor]) -> float:
        losses = []
        for rows in order(len(x)).split(workload.batch):
            optimizer.zero_grad()
            loss = loss_of(x.index_select(0, rows), y.index_select(0, rows))
            loss.backward()
            for bias, end in doubles:
                bias.grad[:end].zero_()
            optimizer.step()
            losses.append(loss.item())
        return sum(losses) / len(losses)

    return Job(partial(epoch, torch.randperm), partial(epoch, torch.arange))


def predictor(workload: Workload, x: np.ndarray, compiled: bool = False) -> Job:
    model, tensor = network(workload).eval().requires_grad_(False), _tensor(workload, x)
    forward = _compile(workload, model) if compiled else model

    def call() -> Tensor:
        with torch.inference_mode():
            return forward(tensor)

    if compiled:
        torch.compiler.reset()
        call()
    return Job(call, lambda: call().numpy())
