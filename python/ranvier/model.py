"""`Model` and `Sequential`: a graph of layers with its weights."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from ranvier import data, losses, optimizers, summary, training
from ranvier._checks import flag, number, whole
from ranvier._core import core
from ranvier.graph import Graph
from ranvier.history import History
from ranvier.layers.base import Input, Layer, Shape, Tensor
from ranvier.losses import LossLike, Objective
from ranvier.optimizers import Adam, Optimizer
from ranvier.schedules import Schedule
from ranvier.storage import Record, Saveable
from ranvier.stream import Stream
from ranvier.weights import Arrays, Progress, Store, checked

ModelT = TypeVar("ModelT", bound="Model")
Pullback = Callable[[Any], tuple[Any, Arrays]]
_MOST = 2**63 - 1


class Model(Saveable):
    """A graph of layers from `inputs` to `outputs`, with skips, shared layers, and several of each if need be.

    Arrays are channels-last, of any real type and any strides. With several inputs `x` is a list, and so are `y` and
    the results with several outputs. `seed` fixes the initial weights, the order of rows and the dropout masks.

    >>> past, ahead = rv.Input((168, 4)), rv.Input((24, 3))
    >>> _, h = rv.GRU(16, return_state=True)(past)
    >>> out = rv.Dense(1)(rv.GRU(16, return_sequences=True)(ahead, initial_state=h))
    >>> rv.Model([past, ahead], out, seed=0)
    Model((168, 4), (24, 3) -> (24, 1); 3 layers, 2,017 weights)
    """

    def __init__(
        self, inputs: Tensor | Sequence[Tensor], outputs: Tensor | Sequence[Tensor], seed: int | None = None
    ) -> None:
        ends: list[Any] = [[*end] if isinstance(end, (list, tuple)) else [end] for end in (inputs, outputs)]
        self._adopt(Graph(*ends), int.from_bytes(os.urandom(6), "little") if seed is None else seed)
        self._store.initialize(self.seed)

    def _adopt(self, graph: Graph, seed: int) -> None:
        self.graph, self.seed = graph, whole("seed", seed, 0, 2**64 - 1)
        self._store = Store(graph, self.seed)
        self._network = self._store.network
        self._predict_plain = self._network.predict_plain
        self.loss: LossLike | Sequence[LossLike] = "mse"  # that of the last fit, and the default of evaluate

    @property
    def layers(self) -> list[Layer]:
        """The layers, in the order of their first use."""
        return list(self.graph.layers.values())

    @property
    def input_shapes(self) -> list[Shape]:
        """The shape of one row of each input; `None` is a time axis of any length."""
        return [self.graph.shapes[value] for value in self.graph.inputs]

    @property
    def output_shapes(self) -> list[Shape]:
        """The shape of one row of each output."""
        return [self.graph.shapes[value] for value in self.graph.outputs]

    @property
    def weights(self) -> Arrays:
        """Read-only copies of all weights, by names such as `"dense_0.kernel"`."""
        arrays = self._store.read(list(self.graph.weights))
        for array in arrays.values():
            array.flags.writeable = False
        return arrays

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Replace some or all weights by name. If a name, shape or value is wrong, none is changed."""
        with self._store.changing:
            self._network.write(0, self._store.numbered("weight", weights))

    @property
    def progress(self) -> Progress:
        """A copy of the training state: the optimizer, what it keeps per weight, and the counts. It can be set."""
        return self._store.progress()

    @progress.setter
    def progress(self, progress: Progress) -> None:
        with self._store.changing:
            self._store.resume(progress)

    def predict(self, x: Any, *, lengths: Any = None, rows: Any = None) -> Any:
        """Return the model's output for each row of `x`, as float32. `lengths` and `rows` are as in `fit`."""
        if lengths is None and rows is None and (y := self._predict_plain(x)) is not None:
            return y
        return data.unwrap(self.predict_values(x, self.graph.outputs, lengths=lengths, rows=rows))

    def predict_values(self, x: Any, values: Sequence[int], *, lengths: Any = None, rows: Any = None) -> list[Any]:
        """Return any of the graph's values, by their numbers in `model.graph`, for each row of `x`."""
        return self._network.predict(data.inputs(self.input_shapes, x, lengths, rows).to_core(), values)

    def fit(
        self,
        x: Any,
        y: Any,
        *,
        loss: LossLike | Sequence[LossLike] = "mse",
        optimizer: Optimizer | str | None = None,
        epochs: int = 10,
        batch_size: int = 32,
        shuffle: bool = True,
        validation: Any = None,
        patience: int | None = None,
        sample_weight: Any = None,
        lengths: Any = None,
        rows: Any = None,
        average: float | None = None,
        callback: Callable[[History], object] | None = None,
        stop: threading.Event | None = None,
        verbose: bool = True,
    ) -> History:
        """Train on `x` and `y`, going on from the present weights, and return the losses by epoch.

        | Option | Meaning |
        |---|---|
        | `loss` | `"mse"`, `"mae"`, `"huber"`, `"cross_entropy"`, `"binary_cross_entropy"`, `"half_squared_error"` |
        | | or a `Huber`, `CrossEntropy` or `Quantile`; with several outputs, one for all or a list; they add up |
        | `optimizer` | by default the last one, at first `Adam()`; its state goes on if the kind stays the same |
        | `batch_size` | rows per update; a short last batch is kept |
        | `validation` | a share of the last rows; `(x, y)`; or a dict of the arguments that `evaluate` takes for data |
        | `patience` | stop after this many epochs without a lower validation loss, and bring back the best weights |
        | `sample_weight` | one per row, or per element of `y`; the loss is the weighted mean; `y` may be NaN under 0 |
        | `lengths` | steps per row of a padded batch; what lies beyond is ignored, even NaN, and comes out as zero |
        | `rows` | numbers, a slice or a mask of the rows to use, so that a sliding-window view is never copied |
        | `average` | a decay per step such as 0.99: validate, and end with, that moving average of the weights |
        | `callback` | called with the history after each epoch; a true result stops |
        | `stop` | an event that another thread can set to end training, even in mid-epoch |
        | `verbose` | show a progress bar in a terminal or notebook |

        Bad data raises `ValueError` before any weight changes. If training diverges, `FloatingPointError` says when,
        and the model keeps its last finite weights.
        """
        arguments = locals()
        with self._store.changing:
            job = self.plan_fit(**{name: value for name, value in arguments.items() if name != "self"})
            trainer = core.Trainer(
                self._network, job.data.to_core(), job.validation.to_core() if job.validation else None,
                job.objectives, job.optimizer.to_core(), job.batch_size, job.shuffle, job.average or 0.0,
            )  # fmt: skip
            self._store.use(job.optimizer)
            self.loss = list(loss) if isinstance(loss, (list, tuple)) else loss
            return training.run_epochs(job, trainer)

    def plan_fit(self, x: Any, y: Any, **options: Any) -> training.Job:
        """Check the arguments of a `fit`, and return them as a job that the core or the reference can run."""
        defaults = Model.fit.__kwdefaults__ or {}
        if unknown := options.keys() - defaults.keys():
            raise TypeError(f"fit has no option {min(unknown)!r}")
        given = defaults | options
        training.check_trainable(self.graph)
        objectives = losses.objectives(self.graph, given["loss"])
        train = self._labelled(objectives, x, y, given["sample_weight"], given["lengths"], given["rows"])
        held: data.Data | None = None
        if isinstance(given["validation"], (list, tuple, Mapping)):
            held = self._labelled(objectives, **data.validation_arguments(given["validation"]), label="validation ")
        elif given["validation"] not in (None, 0):
            train, held = data.split_off(train, given["validation"])
        if given["callback"] is not None and not callable(given["callback"]):
            raise TypeError(f"callback must be a function of the history, got {given['callback']!r}")
        return training.Job(
            train,
            held,
            objectives,
            self._optimizer(given["optimizer"]),
            whole("epochs", given["epochs"], 0),
            whole("batch_size", given["batch_size"], 1, _MOST),
            flag("shuffle", given["shuffle"]),
            None if given["patience"] is None else whole("patience", given["patience"], 0),
            None if given["average"] is None else number("average", given["average"], least=0, below=1),
            given["callback"],
            given["stop"],
            bool(given["verbose"]),
        )

    def evaluate(
        self,
        x: Any,
        y: Any,
        *,
        loss: LossLike | Sequence[LossLike] | None = None,
        sample_weight: Any = None,
        lengths: Any = None,
        rows: Any = None,
    ) -> float:
        """Return the loss on `x` and `y`; by default the one of the last `fit`, and at first `"mse"`."""
        objectives, given = self.plan_evaluate(x, y, loss, sample_weight, lengths, rows)
        return self._network.evaluate(given.to_core(), objectives)

    def plan_evaluate(
        self, x: Any, y: Any, loss: LossLike | Sequence[LossLike] | None, sample_weight: Any, lengths: Any, rows: Any
    ) -> tuple[list[Objective], data.Data]:
        """Check the arguments of an `evaluate`, and return them as the core and the reference take them."""
        objectives = losses.objectives(self.graph, self.loss if loss is None else loss)
        return objectives, self._labelled(objectives, x, y, sample_weight, lengths, rows)

    def vjp(self, x: Any, training: bool = False, *, lengths: Any = None) -> tuple[Any, Pullback]:
        """Return the output and its pullback: backpropagation, for a loss or a loop of your own.

        `pullback(dy)` takes the gradient of any scalar with respect to the output, and returns it with respect to `x`
        and to each trainable weight. It may be called again, and raises once the weights have changed. With
        `training`, dropout is on, and `BatchNorm` uses the batch's statistics and updates its own.

        >>> model = rv.Sequential([rv.Dense(1)], input_shape=(2,), seed=0)
        >>> y, pullback = model.vjp([[1.0, 2.0]])
        >>> dx, gradients = pullback(np.ones_like(y))
        >>> gradients["dense_0.kernel"].tolist()
        [[1.0], [2.0]]
        """
        given = data.inputs(self.input_shapes, x, lengths)
        kept = given._replace(
            x=[array.copy() for array in given.x], lengths=[None if n is None else n.copy() for n in given.lengths]
        )
        tape = core.Tape(self._network, flag("training", training))
        outputs = tape.forward(kept.to_core())
        shapes, names = [output.shape for output in outputs], self.graph.trainable

        def pullback(dy: Any) -> tuple[Any, Arrays]:
            seeds = [data.shaped(name, value, shape) for (name, value), shape in
                     zip(data.one_each("dy", dy, len(shapes), "output"), shapes, strict=True)]  # fmt: skip
            dx, gradients = tape.backward(kept._replace(y=seeds, weights=[None] * len(seeds)).to_core())
            return data.unwrap(dx), dict(zip(names, gradients, strict=True))

        return data.unwrap(outputs), pullback

    def apply_gradients(self, gradients: Mapping[str, ArrayLike], optimizer: Optimizer | str | None = None) -> None:
        """Take one optimizer step with gradients as a pullback gives them. Weights left out stay as they are."""
        with self._store.changing:
            chosen, numbered = self._optimizer(optimizer), self._store.numbered("gradient", gradients)
            if isinstance(chosen.learning_rate, Schedule):
                raise ValueError("a schedule spans one call of fit; give apply_gradients a number as learning_rate")
            if fixed := gradients.keys() - self.graph.trainable:
                raise ValueError(f"{min(fixed)} is not trainable, so it takes no gradient")
            self._store.use(chosen)
            self._network.apply(numbered, chosen.to_core(), chosen.learning_rate)

    def stream(self) -> Stream:
        """Return a `Stream`, which feeds one sample at a time. A layer that needs the future is refused by name."""
        return Stream(self.graph, self._network)

    def summary(self) -> None:
        """Print a table of the layers, with their output shapes and weight counts; `str(model)` is the same table."""
        print(self)

    def __str__(self) -> str:
        return summary.table(self.graph)

    def __repr__(self) -> str:
        ends = " -> ".join(", ".join(map(str, shapes)) for shapes in (self.input_shapes, self.output_shapes))
        count = summary.count_weights(self.graph, list(self.graph.weights))
        return f"{type(self).__name__}({ends}; {len(self.graph.layers)} layers, {count:,} weights)"

    def to_record(self, optimizer_state: bool = True) -> Record:
        """Return the graph, the weights and, unless it is left out, the optimizer's state, as plain data."""
        progress = self.progress if optimizer_state else Progress(draws=self._network.draws)
        description = {
            "graph": self.graph.describe(),
            "seed": self.seed,
            "draws": progress.draws,
            "loss": losses.to_config(self.loss),
            "optimizer": progress.optimizer.config() if progress.optimizer else None,
            "steps": progress.steps,
        }
        state = {f"{name}:{slot}": array for slot, arrays in progress.slots.items() for name, array in arrays.items()}
        return Record(description, self.weights | state)

    @classmethod
    def from_record(cls: type[ModelT], record: Record) -> ModelT:
        description, arrays = record
        graph = Graph.from_description(description["graph"])
        # The file's own arrays must bear out every size before any memory is taken by it.
        weights = checked(graph, "weight", {name: arrays[name] for name in graph.weights})
        optimizer = None if description["optimizer"] is None else optimizers.from_config(description["optimizer"])
        steps, draws = (whole(name, description[name], 0, _MOST // 2) for name in ("steps", "draws"))
        names = optimizer.slots if optimizer and steps else ()
        slots = {slot: {name: arrays[f"{name}:{slot}"] for name in graph.trainable} for slot in names}
        if extra := arrays.keys() - weights.keys() - {f"{name}:{slot}" for slot in slots for name in slots[slot]}:
            raise ValueError(f"the array {min(extra)!r} belongs to no layer")
        model = cls.__new__(cls)
        model._adopt(graph, description["seed"])
        model._network.write(0, dict(enumerate(weights.values())))
        model.progress = Progress(optimizer, steps, slots, draws)
        model.loss = losses.from_config(description["loss"])
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_record, (self.to_record(),)

    def _optimizer(self, optimizer: Optimizer | str | None) -> Optimizer:
        return (self._store.optimizer or Adam()) if optimizer is None else optimizers.resolve(optimizer)

    def _labelled(
        self, objectives: list[Objective], x: Any, y: Any, sample_weight: Any, lengths: Any, rows: Any, label: str = ""
    ) -> data.Data:
        given = data.inputs(self.input_shapes, x, lengths, rows, label)
        shapes = self._network.output_shapes([array.shape[1:] for array in given.x])
        return data.with_targets(given, [tuple(shape) for shape in shapes], objectives, y, sample_weight)


class Sequential(Model):
    """A model whose layers follow one another. `input_shape` is that of one row; `(None, channels)` allows any length.

    >>> model = rv.Sequential([rv.Conv1D(8, 3, activation="relu"), rv.LSTM(16), rv.Dense(24)], input_shape=(168, 2))
    >>> model.predict(np.zeros((5, 168, 2))).shape
    (5, 24)
    """

    def __init__(
        self, layers: Sequence[Layer], input_shape: int | Sequence[int | None], seed: int | None = None
    ) -> None:
        start = Input(input_shape)
        value: Any = start
        for position, layer in enumerate(layers):
            if not isinstance(layer, Layer):
                raise TypeError(f"Sequential takes layers such as rv.Dense(8), but entry {position} is {layer!r}")
            if isinstance(value, tuple):
                raise ValueError(
                    f"entry {position - 1} has several outputs, so only a graph rv.Model can go on from it"
                )
            value = layer(value)
        super().__init__(start, value, seed)
