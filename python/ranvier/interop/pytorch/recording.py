"""Runs a module once, and converts each function that it calls on the input or on what was made from it.

Watching a real run, as against tracing symbols, lets `forward` unpack shapes, branch on them and loop, and it sees
through subclasses, hooks and weight normalization: all that does not depend on the input is simply computed.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ranvier.interop.pytorch import arithmetic, convolution, recurrent, shaping, weighted  # noqa: F401  (their rules)
from ranvier.interop.pytorch.conversion import RULES, Conversion
from ranvier.interop.pytorch.values import Unsupported, Value, require

# These look at a tensor's shape or type, but not at its values.
_QUERIES = {
    "shape", "size", "dim", "ndim", "ndimension", "len", "numel", "dtype", "device", "layout", "stride", "grad_fn",
    "requires_grad", "is_cuda", "is_cpu", "is_nested", "is_contiguous", "is_floating_point", "is_complex", "repr",
    "zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "new_tensor", "format", "hash",
}  # fmt: skip
_ON_FOLDED_ROWS = {
    "linear", "layer_norm", "batch_norm", "dropout", "relu", "leaky_relu", "gelu", "silu", "sigmoid", "tanh",
    "softplus", "softmax", "view", "reshape", "unflatten", "contiguous",
}  # fmt: skip
_ALIASES = {"axis": "dim", "keepdims": "keepdim"}
_HINTS = {
    "bool": "the module branches on the values of its input",
    "item": "the module takes a value of its input out of the graph",
    "setitem": "write the parts to a list and join them with torch.stack or torch.cat",
    "log_softmax": 'end in the logits or their softmax, which loss="cross_entropy" takes',
    "pack_padded_sequence": "leave out the packing, and give lengths= to fit and predict",
}


class ConversionError(ValueError):
    """A part of a module has no counterpart in ranvier."""


def tensors_in(structure: Any) -> list[torch.Tensor]:
    """Return the tensors in nested tuples, lists and dicts."""
    if isinstance(structure, (list, tuple, Mapping)):
        items = structure.values() if isinstance(structure, Mapping) else structure
        return [tensor for item in items for tensor in tensors_in(item)]
    return [structure] if isinstance(structure, torch.Tensor) else []


def _name_of(function: Any) -> str:
    name: str = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
    return name.strip("_")  # so that x + y, x.add(y) and x.add_(y) are one


class TrialRun(TorchFunctionMode):
    """Lets an Embedding take the float32 numbers that ranvier gives it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.embedding:
            args = (args[0].long(), *args[1:])
        return func(*args, **kwargs or {})


class Recorder(TrialRun):
    """Keeps a `Value` for each tensor that depends on the input."""

    def __init__(self, conversion: Conversion, inputs: Sequence[tuple[torch.Tensor, Value]]) -> None:
        self.conversion, self.converted = conversion, 0
        # None is a result that is harmless until it is used. Holding the tensors keeps their ids from being used again.
        self._values: dict[int, tuple[torch.Tensor, Value | None]] = {id(pair[0]): pair for pair in inputs}
        self._running: list[tuple[str, torch.nn.Module]] = []

    @contextmanager
    def watching(self, module: torch.nn.Module) -> Iterator[None]:
        """Record what happens inside the block, and in which submodule."""
        names = {part: name for name, part in module.named_modules()}

        def enter(part: torch.nn.Module, *_: Any) -> None:
            self._running.append((names[part], part))

        def leave(*_: Any) -> None:
            self._running.pop()

        with ExitStack() as stack:
            for part in names:
                stack.enter_context(part.register_forward_pre_hook(enter, prepend=True))
                stack.enter_context(part.register_forward_hook(leave))
            with self:
                yield

    def value(self, item: Any) -> Any:
        """Return `item` with values in place of the tensors that depend on the input."""
        if type(item) in (list, tuple):
            return type(item)(map(self.value, item))
        if not isinstance(item, torch.Tensor) or id(item) not in self._values:
            return item
        value = self._values[id(item)][1]
        require(value, "it uses the position of a maximum")
        custom = isinstance(item.grad_fn, torch.autograd.function.BackwardCFunction)
        require(not custom, f"its input has a backward pass of its own, {type(item.grad_fn).__name__}")
        return value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, _name_of(func)
        followed = [tensor for tensor in tensors_in((args, kwargs)) if id(tensor) in self._values]
        if not followed or name in _QUERIES:
            return super().__torch_function__(func, types, args, kwargs)
        try:
            if name in ("detach", "data"):
                require(not followed[0].requires_grad, "ranvier cannot hold back a gradient")
            rule = shaping.same_values if name in ("detach", "data") else RULES.get(name)
            if rule is None:
                raise Unsupported(_HINTS.get(name, "ranvier has no such operation"))
            values = self.value(tuple(args))
            options = {_ALIASES.get(key, key): self.value(item) for key, item in kwargs.items()}
            require(
                name in _ON_FOLDED_ROWS or not any(self.value(x).folded for x in followed), "rows and time share a dim"
            )
            version = followed[0]._version
            result = super().__torch_function__(func, types, args, kwargs)
            if result is followed[0] and result._version == version:  # not in place, so the two must be told apart
                result = result.view_as(result)
            if tensors_in(result):  # x.type() gives only a name
                self._convert(rule, result, values, options)
        except (Unsupported, ValueError) as error:
            raise ConversionError(f"cannot convert {name} in {self.place()}: {error}") from None
        return result

    def _convert(self, rule: Callable[..., Any], result: Any, values: Any, options: dict[str, Any]) -> None:
        try:
            inspect.signature(rule).bind(self.conversion, *values, **options)
        except TypeError as error:
            raise Unsupported(f"ranvier's counterpart {error}") from None
        self.conversion.result, self.conversion.scope = result, self._running[-1][0] if self._running else ""
        made = rule(self.conversion, *values, **options)
        for tensor, value in zip(tensors_in(result), [made] if isinstance(made, Value) else made, strict=True):
            self._values[id(tensor)] = tensor, value and replace(value, sizes=tuple(tensor.shape))
        self.converted += 1

    def place(self) -> str:
        """Return the running submodule, as messages name it."""
        name, part = self._running[-1] if self._running else ("", None)
        return f"{name!r} ({type(part).__name__})" if name else type(part).__name__
