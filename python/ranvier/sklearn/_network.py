"""What the two MLP estimators share: scikit-learn's parameters, the network, and its weights as `coefs_`."""

from __future__ import annotations

import itertools
import math
import operator
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

import ranvier as rv
from ranvier._checks import flag, number, whole
from ranvier.fitting import nest, part
from ranvier.sklearn._base import Array, draw_seed
from ranvier.sklearn._descent import Descent
from ranvier.sklearn._objective import Problem, minimize
from ranvier.sklearn._tabular import TabularEstimator
from ranvier.storage import Record

MLP = TypeVar("MLP", bound="BaseMLP")

HIDDEN = {"identity": "linear", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}
OUTPUT = {"softmax": "softmax", "logistic": "sigmoid", "identity": None, "exp": None}  # exp is left to NumPy
CHOICES = {
    "activation": tuple(HIDDEN),
    "solver": ("adam", "sgd", "lbfgs"),
    "learning_rate": ("constant", "invscaling", "adaptive"),
    "loss": ("squared_error", "poisson"),
}


@dataclass(eq=False, repr=False)
class BaseMLP(TabularEstimator):
    """A dense network with the parameters and attributes of scikit-learn's."""

    _saved: ClassVar[tuple[str, ...]] = (
        *TabularEstimator._saved,
        *("out_activation_", "learning_rate_", "loss_", "best_loss_", "validation_scores_", "best_validation_score_"),
    )

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000

    def fit(self: MLP, X: Any, y: Any, sample_weight: Any = None) -> MLP:
        """Train on `(rows, features)`, dense or sparse; with `warm_start`, from the weights of the last fit."""
        self._train(X, y, sample_weight, partial=False)
        return self

    def _targets(self, y: Any, weights: Array | None, afresh: bool, classes: Any) -> tuple[Array, str]:
        """Return what the network should give, `(rows, outputs)`, and the name of its output function."""
        raise NotImplementedError

    def _validation_score(self, held: Problem) -> float:
        raise NotImplementedError

    def _in_users_units(self, kernel: Array, bias: Array) -> tuple[Array, Array]:
        """Return the last layer as `coefs_` and `intercepts_` show it."""
        return kernel, bias

    def _in_networks_units(self, kernel: Array, bias: Array) -> tuple[Array, Array]:
        return kernel, bias

    def _has_batches(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError('partial_fit needs solver="adam" or "sgd"')
        return True

    def _train(self, X: Any, y: Any, sample_weight: Any, partial: bool, classes: Any = None) -> None:
        self._check_parameters()
        afresh = not (self.__sklearn_is_fitted__() and (partial or self.warm_start))
        random = check_random_state(self.random_state)
        if not afresh:
            self._adopt_coefs()
        with self._fitting(afresh):
            X, y, weights = self._training_data(X, y, sample_weight, afresh)
            targets, output = self._targets(y, weights, afresh, classes)
            if afresh:
                self._start(targets.shape[1], output, random)
            elif output != self.out_activation_:
                raise ValueError("the loss cannot change between fits that go on from one another")
            else:
                self.loss_curve_: list[float] = list(self.loss_curve_)
                if not partial:
                    self.model_.progress = self.model_.progress._replace(optimizer=None, steps=0)
                if not partial or self.learning_rate == "constant":
                    self.learning_rate_: float = float(self.learning_rate_init)
            problem = Problem(X, targets, weights, output)
            try:
                if self.solver == "lbfgs":
                    self._minimize(problem)
                else:
                    descent = Descent(self, problem, random, self.early_stopping and not partial)
                    descent.run(1 if partial else self.max_iter, warn=not partial)
            except FloatingPointError as error:
                raise ValueError(f"{error}. Scale X, or lower learning_rate_init") from error
            finally:
                self._show_coefs()

    def _check_parameters(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name, choices[0]) not in choices:
                raise ValueError(f"{name} must be one of {choices}, got {getattr(self, name)!r}")
        for name in ("alpha", "power_t", "tol", "momentum"):
            number(name, getattr(self, name), least=0)
        for name in ("learning_rate_init", "epsilon"):
            number(name, getattr(self, name), above=0)
        for name in ("validation_fraction", "beta_1", "beta_2"):
            number(name, getattr(self, name), least=0, below=1)
        for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
            flag(name, getattr(self, name))
        for name, word in (("max_iter", 1), ("max_fun", 1), ("batch_size", "auto"), ("n_iter_no_change", math.inf)):
            if getattr(self, name) != word:
                whole(name, getattr(self, name), 1, 2**63 - 1)

    def _hidden_widths(self, outputs: int) -> list[int]:
        sizes = self.hidden_layer_sizes
        if not isinstance(sizes, str):
            return [whole("hidden_layer_sizes", size) for size in (sizes if hasattr(sizes, "__iter__") else [sizes])]
        if sizes != "halving":
            raise ValueError(f'hidden_layer_sizes must be widths or "halving", got {sizes!r}')
        widths = [max(1, self.n_features_in_ // 2)]
        while widths[-1] // 2 > max(outputs, 3):  # narrower layers of ReLUs often start dead
            widths.append(widths[-1] // 2)
        return widths

    def _start(self, outputs: int, output: str, random: np.random.RandomState) -> None:
        """Build the network. Glorot's initial weights are drawn in scikit-learn's order, so one seed gives the same."""
        widths = [self.n_features_in_, *self._hidden_widths(outputs), outputs]
        layers = [rv.Dense(width, HIDDEN[self.activation]) for width in widths[1:-1]]
        weights = {}
        for index, (before, after) in enumerate(itertools.pairwise(widths)):
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / (before + after))
            weights[f"dense_{index}.kernel"] = random.uniform(-bound, bound, (before, after))
            weights[f"dense_{index}.bias"] = random.uniform(-bound, bound, after)
        model = rv.Sequential(
            [*layers, rv.Dense(outputs, OUTPUT[output])], input_shape=widths[:1], seed=draw_seed(random)
        )
        model.set_weights(weights)
        self.model_, self.out_activation_ = model, output
        self.n_iter_, self.t_, self.loss_, self.loss_curve_ = 0, 0, math.inf, []
        self.learning_rate_ = float(self.learning_rate_init)
        self.best_loss_: float | None = None
        self.best_validation_score_: float | None = None
        self.validation_scores_: list[float] | None = None

    def _minimize(self, problem: Problem) -> None:
        layers = [*self.model_.layers[:-1], rv.Dense(self.n_outputs_)]
        sums = rv.Sequential(layers, input_shape=(self.n_features_in_,), seed=0)
        sums.set_weights(self.model_.weights)
        result = minimize(sums, problem, self.alpha, maxiter=self.max_iter, maxfun=self.max_fun, gtol=self.tol)
        self.model_.set_weights(sums.weights)
        self.n_iter_, self.loss_ = min(int(result.nit), self.max_iter), float(result.fun)
        if result.status == 1:
            message = f"lbfgs failed to converge in {self.n_iter_} iterations: raise max_iter or max_fun, or scale X"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    @property
    def n_layers_(self) -> int:
        """The number of layers, with the input counted as one."""
        return len(self.model_.layers) + 1

    @property
    def n_outputs_(self) -> int:
        """The width of the last layer."""
        return self.model_.output_shapes[0][-1] or 0

    def _show_coefs(self) -> None:
        """Set `coefs_` and `intercepts_` from the network. Writing into them would not reach it, so that is refused."""
        arrays: list[Array] = list(self.model_.weights.values())
        arrays[-2:] = self._in_users_units(*arrays[-2:])
        for array in arrays:
            array.flags.writeable = False
        self.coefs_, self.intercepts_ = arrays[::2], arrays[1::2]
        self._shown = self.coefs_ + self.intercepts_
        self._for_sparse: list[SparseNetwork] = []  # built for the first sparse input

    def _adopt_coefs(self) -> None:
        """Pass on to the network any arrays that the user has put in `coefs_` or `intercepts_`."""
        given = [*self.coefs_, *self.intercepts_]
        if len(given) != len(self._shown):
            raise ValueError(f"coefs_ and intercepts_ must have {self.n_layers_ - 1} arrays each")
        if not all(map(operator.is_, given, self._shown)):
            arrays = [np.asarray(array) for pair in zip(self.coefs_, self.intercepts_, strict=True) for array in pair]
            arrays[-2:] = self._in_networks_units(*arrays[-2:])
            self.model_.set_weights(dict(zip(self.model_.weights, arrays, strict=True)))
            self._show_coefs()

    def _outputs(self, X: Any) -> Array:
        X = self._checked(X)
        self._adopt_coefs()
        if not sparse.issparse(X):
            outputs: Array = self.model_.predict(X)
            return outputs
        if not self._for_sparse:
            self._for_sparse.append(SparseNetwork(self.model_))
        return self._for_sparse[0].predict(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for array in state.get("_shown", ()):
            array.flags.writeable = False

    def _record(self, description: dict[str, Any], arrays: dict[str, Array]) -> Record:
        self._adopt_coefs()
        return nest(self._describe() | description, {"model": self.model_.to_record()}, arrays)

    def _restore(self: MLP, record: Record, outputs: int) -> MLP:
        self.model_ = rv.Model.from_record(part(record, "model"))
        if (self.model_.input_shapes, self.model_.output_shapes) != ([(self.n_features_in_,)], [(outputs,)]):
            raise ValueError("its network does not match its features and targets")
        self._show_coefs()
        return self


class SparseNetwork:
    """A dense network for sparse input: SciPy forms the first product, and the core does the rest."""

    def __init__(self, model: rv.Model) -> None:
        self.kernel, self.bias, *later = model.weights.values()
        first, *layers = model.layers
        assert isinstance(first, rv.Dense)
        self.rest = rv.Sequential([rv.Activation(first.activation), *layers], input_shape=(first.units,), seed=0)
        self.rest.set_weights(dict(zip(self.rest.weights, later, strict=True)))

    def predict(self, X: Any) -> Array:
        """Return what the whole network gives."""
        outputs: Array = self.rest.predict(X @ self.kernel + self.bias)
        return outputs
