"""JAX with optax: a jitted step, or the whole epoch as one `lax.scan`. Arrays are on the device beforehand."""

from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from jax import Array, lax
from jax import numpy as jnp

from ..workloads import GATES, LEARNING_RATE, Layer, Workload
from . import Job

jax.config.update("jax_cpu_enable_async_dispatch", False)  # saves a hand-over between threads on every call

Weights = dict[str, Array]


def _recurrent(layer: Layer, own: Weights, x: Array) -> Array:
    def step(state: tuple[Array, ...], x_t: Array) -> tuple[tuple[Array, ...], Array | None]:
        projected = x_t @ own["kernel"] + own["bias"]  # quicker here than for all steps before the loop
        fed_back = state[0] @ own["recurrent_kernel"]
        if layer.kind == "rnn":
            state = (jnp.tanh(projected + fed_back),)
        elif layer.kind == "gru":
            edge = 2 * layer.width
            reset, keep = jnp.split(jax.nn.sigmoid(projected[:, :edge] + fed_back[:, :edge]), 2, axis=1)
            candidate = jnp.tanh(projected[:, edge:] + reset * (fed_back[:, edge:] + own["candidate_bias"]))
            state = (candidate + keep * (state[0] - candidate),)
        else:
            admit, forget, candidate, emit = jnp.split(projected + fed_back, 4, axis=1)
            cell = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
            state = (jax.nn.sigmoid(emit) * jnp.tanh(cell), cell)
        return state, state[0] if layer.sequences else None

    start = (jnp.zeros((len(x), layer.width)),) * (2 if layer.kind == "lstm" else 1)
    state, steps = lax.scan(step, start, x.swapaxes(0, 1))
    return steps.swapaxes(0, 1) if layer.sequences else state[0]


def _convolved(layer: Layer, kernel: Array, x: Array, in_loop: bool) -> Array:
    if not in_loop:
        return lax.conv_general_dilated(
            x, kernel, (1,), [layer.padding], None, (layer.dilation,), ("NWC", "WIO", "NWC")
        )
    # Within a loop XLA's own gradient of a convolution is tens of times slower than one product over shifted copies.
    padded, starts = jnp.pad(x, ((0, 0), layer.padding, (0, 0))), range(0, layer.taps * layer.dilation, layer.dilation)
    return jnp.concatenate([padded[:, at : at + x.shape[1]] for at in starts], 2) @ kernel.reshape(-1, layer.width)


def _apply(layer: Layer, own: Weights, x: Array, in_loop: bool) -> Array:
    if layer.kind in GATES:
        return _recurrent(layer, own, x)
    if layer.kind == "pool":
        pairs = x.shape[1] // 2
        return x[:, : 2 * pairs].reshape(len(x), pairs, 2, -1).max(2)
    if layer.kind == "mean":
        return x.mean(1)
    if layer.kind == "flatten":
        return x.reshape(len(x), -1)
    x = x @ own["kernel"] if layer.kind == "dense" else _convolved(layer, own["kernel"], x, in_loop)
    return jax.nn.relu(x + own["bias"]) if layer.relu else x + own["bias"]


def _forward(workload: Workload, weights: Weights, x: Array, in_loop: bool = False) -> Array:
    for name, layer, shape in workload.layers:
        x = _apply(layer, {part: weights[f"{name}.{part}"] for part in layer.weight_shapes(shape[-1])}, x, in_loop)
    return x


def trainer(workload: Workload, scan: bool = False) -> Job:
    (x, y), weights = jax.device_put((workload.data(), workload.weights()))
    optimizer, random = optax.adam(LEARNING_RATE), np.random.default_rng(0)
    blank = jax.eval_shape(optimizer.init, weights)  # Adam starts from zeros; this way nothing is compiled for them
    state = (weights, jax.tree.map(lambda leaf: jax.device_put(np.zeros(leaf.shape, leaf.dtype)), blank))

    def loss_of(weights: Weights, x: Array, y: Array) -> Array:
        return jnp.mean((_forward(workload, weights, x, in_loop=scan) - y) ** 2)

    def step(x: Array, y: Array, state: Any, rows: Array) -> tuple[Any, Array]:
        weights, moments = state
        loss, gradients = jax.value_and_grad(loss_of)(weights, x[rows], y[rows])
        updates, moments = optimizer.update(gradients, moments)
        return (optax.apply_updates(weights, updates), moments), loss

    def all_steps(x: Array, y: Array, state: Any, batches: Array) -> tuple[Any, Array]:
        return lax.scan(partial(step, x, y), state, batches)

    in_order = np.arange(len(x), dtype=np.int32).reshape(-1, workload.batch)
    function, example = (all_steps, in_order) if scan else (step, in_order[0])
    compiled = jax.jit(function, donate_argnums=2).lower(x, y, state, example).compile()

    def epoch(batches: np.ndarray) -> list[Array]:
        nonlocal state
        losses = []
        for rows in [batches] if scan else batches:
            state, loss = compiled(x, y, state, rows)
            losses.append(loss)
        loss.block_until_ready()
        return losses

    def shuffled() -> list[Array]:
        return epoch(random.permutation(in_order.ravel()).reshape(in_order.shape))

    return Job(shuffled, lambda: np.mean(jax.device_get(epoch(in_order))))


def predictor(workload: Workload, x: np.ndarray) -> Job:
    weights, inputs = jax.device_put((workload.weights(), x))
    compiled = jax.jit(partial(_forward, workload, weights)).lower(inputs).compile()  # the weights are constants

    def call() -> Array:
        return compiled(inputs).block_until_ready()

    return Job(call, call)
