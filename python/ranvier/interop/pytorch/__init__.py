"""Import from PyTorch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from ranvier._checks import one_of
from ranvier.interop.pytorch.conversion import Conversion, WrongLayout
from ranvier.interop.pytorch.recording import ConversionError, Recorder, TrialRun, tensors_in
from ranvier.interop.pytorch.values import ROWS, Unsupported, Value, require
from ranvier.layers import Embedding, Input
from ranvier.layers.base import Shape
from ranvier.model import Model

# The axis of (rows, time, channels) that each dim of the module's input holds.
LAYOUTS = {"channels_last": (0, 1, 2), "channels_first": (0, 2, 1), "time_first": (1, 0, 2)}
# The module is converted at one size and checked at another. If it takes no odd length, a round one is tried.
TRIAL_ROWS, TRIAL_LENGTH = 3, 1536
CHECK_ROWS, CHECK_LENGTHS = 2, (1201, 1152)


class Converted(NamedTuple):
    """A model, the layout of the module's inputs, and the order of dims that makes each output channels-last."""

    model: Model
    layout: str
    output_dims: list[list[int]]


def convert(module: Any, input_shape: Any, layout: str | None, seed: int | None) -> Model:
    """Do the work of `from_torch`."""
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"from_torch takes a torch.nn.Module, got {type(module).__name__}")
    for name, part in module.named_modules():
        if isinstance(part, torch.jit.ScriptModule):
            raise ValueError(f"cannot convert the TorchScript module {name or part.original_name!r}; pass the original")
    if (dtype := _like(module).dtype) not in (torch.float32, torch.float64):
        raise ValueError(f"the module computes in {dtype}; convert module.float()")
    several = isinstance(input_shape, Sequence) and any(isinstance(item, Sequence) for item in input_shape)
    shapes = [Input(shape).shape for shape in (input_shape if several else [input_shape])]
    layouts = list(LAYOUTS) if any(len(shape) == 2 for shape in shapes) else ["channels_last"]
    with _evaluating(module):
        converted = _try_layouts(module, shapes, [one_of("layout", layout, LAYOUTS)] if layout else layouts, seed)
        _check(module, converted)
    return converted.model


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Put the module in eval mode for a while. Gradients stay on, since they tell which weights are trainable."""
    attributes = {part: dict(vars(part)) for part in module.modules()}  # the mode, and any state that forward keeps
    try:
        module.eval()
        with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng([]):
            yield
    finally:
        for part, before in attributes.items():
            vars(part).clear()
            vars(part).update(before)


def _like(module: torch.nn.Module) -> torch.Tensor:
    """Return a tensor of the type and device in which the module computes."""
    return next((each for each in module.parameters() if each.is_floating_point()), torch.zeros(0))


def _stretch(module: torch.nn.Module) -> int:
    """Return how many times longer than usual a trial must be, to outlast the reach of all convolutions."""
    convolutions = (part for part in module.modules() if isinstance(part, torch.nn.Conv1d))
    return 1 + 2 * sum((part.kernel_size[0] - 1) * part.dilation[0] for part in convolutions) // min(CHECK_LENGTHS)


def _dims(shape: Shape, layout: str) -> tuple[int, ...]:
    return LAYOUTS[layout] if len(shape) == 2 else tuple(range(1 + len(shape)))


def _call(module: torch.nn.Module, x: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    result = module(*x)
    return tensors_in(result[0] if isinstance(module, torch.nn.RNNBase) else result)


def _try_layouts(module: torch.nn.Module, shapes: list[Shape], layouts: list[str], seed: int | None) -> Converted:
    """Try the layouts until the module's layers bear one out. If none does, report the attempt that came furthest."""
    failures: list[tuple[int, str, Exception | None]] = []
    length = TRIAL_LENGTH * _stretch(module)
    for layout in layouts:
        inputs, pairs = [Input(shape) for shape in shapes], []
        for tensor in inputs:
            dims, sizes = _dims(tensor.shape, layout), (TRIAL_ROWS, *(size or length for size in tensor.shape))
            x = _like(module).new_zeros([sizes[axis] for axis in dims])
            pairs.append((x, Value(tensor, dims, tuple(x.shape), time=1 if len(tensor.shape) == 2 else None)))
        conversion = Conversion(module, inputs, guessing=len(layouts) > 1)
        recorder = Recorder(conversion, pairs)
        try:
            with recorder.watching(module):
                results = _call(module, [x for x, _ in pairs])
            if layout == layouts[0] or conversion.layout_confirmed:
                outputs = [_channels_last(recorder.value(result), layout) for result in results]
                require(outputs, "it holds no tensor")
                model = conversion.model([value.tensor for value in outputs], seed)
                return Converted(model, layout, [[value.axes.index(ROWS), *value.order] for value in outputs])
        except WrongLayout:
            hint = "input_shape is (time, channels), whatever the module's layout"
            failures.append((-1, f"{recorder.place()} does not run along the time axis of {shapes[0]}: {hint}", None))
        except ConversionError as error:
            failures.append((2 * recorder.converted + 1, str(error), None))
        except Unsupported as error:
            failures.append((2 * recorder.converted + 1, f"cannot convert the module's output: {error}", None))
        except Exception as error:  # the module's own code may raise anything
            given = " and ".join(str(tuple(x.shape)) for x, _ in pairs)
            message = f"{recorder.place()} fails on a {layout.replace('_', '-')} input of shape {given}: {error}"
            hint = "; input_shape is that of one row, with channels last"
            failures.append((2 * recorder.converted, message.splitlines()[0] + hint, error))
    _, message, cause = max(failures, key=lambda failure: failure[0])
    raise ValueError(message) from cause


def _channels_last(value: Any, layout: str) -> Value:
    """Arrange an output. If its layers have not marked a dim as time, it is taken to have the input's layout."""
    require(isinstance(value, Value), "it does not depend on the input")
    assert isinstance(value, Value)
    require(not value.folded, "its rows and time share a dim")
    dims = value.row_dims
    if len(dims) == 2 and (value.axes[dims[1]] == value.time if value.time else layout == "channels_first"):
        dims.reverse()
    return value.arranged(dims)


def _check(module: torch.nn.Module, converted: Converted) -> None:
    """Compare the two on other values and sizes than those of the conversion, so that no mistake goes unnoticed."""
    model, random = converted.model, np.random.default_rng(0)
    entries = [layer.entries for layer in model.layers if isinstance(layer, Embedding) and layer.entries > 1]

    def run_module(x: Sequence[Any]) -> list[Any]:
        like = _like(module)
        arranged = (array.transpose(_dims(array.shape[1:], converted.layout)) for array in x)
        with torch.no_grad(), torch.random.fork_rng([]), TrialRun():
            results = _call(module, [like.new_tensor(np.ascontiguousarray(array)) for array in arranged])
        pairs = zip(results, converted.output_dims, strict=True)
        return [result.permute(dims).cpu().numpy().reshape(CHECK_ROWS, -1) for result, dims in pairs]

    problem = "their outputs differ"
    for length in CHECK_LENGTHS:
        sizes = [(CHECK_ROWS, *(size or length * _stretch(module) for size in shape)) for shape in model.input_shapes]
        x = [random.integers(min(entries), size=size) if entries else random.standard_normal(size) for size in sizes]
        try:
            # A recurrent layer may magnify rounding. The module's answer to a nudge tells by how much.
            expected, nudged = run_module(x), run_module([array * (1 + 1e-6) for array in x])
        except Exception as error:
            problem = f"the module fails: {error}"
            continue
        try:
            found = model.predict_values(x[0] if len(x) == 1 else x, model.graph.outputs)
        except ValueError as error:
            problem = f"the model fails: {error}"
            break
        if all(_agree(*outputs) for outputs in zip(found, expected, nudged, strict=True)):
            return
        problem = "their outputs differ"
        break
    raise ValueError(
        f"cannot convert {type(module).__name__}: on a trial of the model against the module, {problem}. Its forward "
        "may draw random numbers, keep a state between calls, change a view in place, or depend on the number of rows "
        "or, with None in input_shape, of steps"
    )


def _agree(found: Any, expected: Any, nudged: Any) -> bool:
    if found.size != expected.size:
        return False
    limit = 1e-3 * np.abs(expected).max() + 100 * np.abs(nudged - expected).max() + 1e-6
    return bool(np.abs(found.reshape(expected.shape) - expected).max() <= limit)
