"""The form of a layer's rule.

A rule is a function `rule(layer, context, *inputs)`. It computes the layer's outputs, and returns them with a function
`backward`. Given the gradient of the loss with respect to each output, written `dy`, `backward` applies the chain rule
and returns the gradients with respect to the inputs, `dx`, and to the layer's weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Gradients = tuple[list[Array], dict[str, Array]]
Backward = Callable[..., Gradients]
Result = tuple[list[Array], Backward]


class Context(NamedTuple):
    """What a rule may need besides its inputs."""

    weights: dict[str, Array]  # the layer's own, by names such as "kernel"
    key: int | None  # of the random bits in training; None in prediction
    valid: Array | None  # (rows, time): which steps of a padded input are real
    needs_dx: bool  # if not, as for the first layer in training, `backward` may return no input gradients


def as_matrix(x: Array) -> Array:
    """Return `(..., features)` as `(everything else, features)`."""
    return x.reshape(-1, x.shape[-1])
