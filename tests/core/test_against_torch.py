"""Layers, losses, optimizers and schedules against PyTorch, with the weights carried over by hand."""

import numpy as np
import pytest

import ranvier as rv
from ranvier import reference
from tests.core.support import assert_close, listed, random_inputs, random_like, randomized

torch = pytest.importorskip("torch")
F = torch.nn.functional
both = pytest.mark.parametrize("engine", [rv.Model, reference], ids=["core", "reference"])


def leaf(array):
    return torch.tensor(np.array(array), dtype=torch.float64, requires_grad=True)


def over_time(function):
    return lambda x, **weights: function(x.mT, **weights).mT


def convolution(**options):
    return over_time(lambda x, kernel, bias: F.conv1d(x, kernel.permute(2, 1, 0), bias, **options))


def batch_norm(x, scale, bias, mean, variance):
    return F.batch_norm(x, mean.detach(), variance.detach(), scale, bias, training=True, momentum=0.3)


def recurrent(kind, lengths=None, **options):
    def run(x, *states, **weights):
        module, parameters = kind(5, 4, batch_first=True, bidirectional=True, **options), {}
        for suffix in ("", "_reverse"):
            bias, candidate = weights[f"bias{suffix}"], weights.get(f"candidate_bias{suffix}")
            parameters |= {
                f"weight_ih_l0{suffix}": weights[f"kernel{suffix}"].T,
                f"weight_hh_l0{suffix}": weights[f"recurrent_kernel{suffix}"].T,
                f"bias_ih_l0{suffix}": bias,
                f"bias_hh_l0{suffix}": torch.zeros_like(bias) if candidate is None else F.pad(candidate, (8, 0)),
            }
        initial = tuple(state.reshape(-1, 2, 4).transpose(0, 1) for state in states)
        if lengths:
            x = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        y, final = torch.func.functional_call(module, parameters, (x, initial if len(initial) == 2 else initial[0]))
        if lengths:
            y, _ = torch.nn.utils.rnn.pad_packed_sequence(y, batch_first=True)
        return [y, *(state.transpose(0, 1).flatten(1) for state in (final if len(initial) == 2 else [final]))]

    return run


def assert_same_as_torch(engine, layer, function, shapes, lengths=None):
    inputs = [rv.Input(shape) for shape in shapes]
    model = randomized(rv.Model(inputs, layer(inputs), seed=0))
    x = random_inputs(model, 6)
    leaves, weights = [leaf(array) for array in listed(x)], {name: leaf(array) for name, array in model.weights.items()}
    expected = listed(function(*leaves, **{name.split(".")[1]: weight for name, weight in weights.items()}))
    y, pullback = engine.vjp(model, x, True, lengths=lengths)
    assert_close(y, [each.detach().numpy() for each in expected])

    dy = random_like(y)
    sum((output * torch.tensor(seed)).sum() for output, seed in zip(expected, listed(dy), strict=True)).backward()
    dx, gradients = pullback(dy)
    assert_close(dx, [np.zeros(each.shape) if each.grad is None else each.grad.numpy() for each in leaves])
    for name, weight in weights.items():
        assert_close(model.weights[name], weight.detach().numpy(), name)
        if name in gradients:
            assert_close(gradients[name], weight.grad.numpy(), name)


LAYERS = [
    (rv.Dense(7), lambda x, kernel, bias: F.linear(x, kernel.T, bias)),
    (rv.Conv1D(7, 3, stride=2, dilation=2, padding=3), convolution(stride=2, dilation=2, padding=3)),
    (rv.Conv1D(7, 3, dilation=3, padding="same"), convolution(dilation=3, padding="same")),
    (rv.Embedding(4, 3), lambda x, table: F.embedding(x.long(), table)),
    (rv.BatchNorm(momentum=0.3), over_time(batch_norm)),
    (rv.LayerNorm(), lambda x, scale, bias: F.layer_norm(x, (5,), scale, bias)),
    (rv.MaxPool1D(3, 2, 1), over_time(lambda x: F.max_pool1d(x, 3, 2, 1))),
    (rv.AveragePool1D(3, 2, 1), over_time(lambda x: F.avg_pool1d(x, 3, 2, 1, count_include_pad=False))),
    (rv.AveragePool1D(3, 2, 1, count_padding=True), over_time(lambda x: F.avg_pool1d(x, 3, 2, 1))),
    (rv.GlobalStdPool1D(), lambda x: x.std(1, correction=0)),
    (rv.UpSample1D(3), over_time(lambda x: F.interpolate(x, scale_factor=3))),
    (rv.Activation("softmax"), lambda x: x.softmax(-1)),
    *((rv.Activation(name), getattr(F, name)) for name in ("relu", "leaky_relu", "gelu", "silu", "softplus")),
    *((rv.Activation(name), getattr(torch, name)) for name in ("sigmoid", "tanh", "abs")),
]


@both
@pytest.mark.parametrize(("layer", "function"), LAYERS, ids=[str(layer) for layer, _ in LAYERS])
def test_layers(engine, layer, function):
    assert_same_as_torch(engine, layer, function, [(11, 5)])


@both
@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("lengths", [None, [3, 9, 1, 9, 5, 2]])
def test_recurrent_layers(engine, name, lengths):
    layer = getattr(rv, name)(4, return_sequences=True, return_state=True, bidirectional=True)
    shapes = [(9, 5), (8,), (8,)] if name == "LSTM" else [(9, 5), (8,)]
    assert_same_as_torch(engine, layer, recurrent(getattr(torch.nn, name), lengths), shapes, lengths)


def train_in_torch(model, x, y, loss, optimizer, steps, clip_norm=None, schedule=None):
    """Take full-batch steps on a copy of a one-layer model. Return the losses, the kernel and the bias."""
    kernel, bias = parameters = [leaf(array) for array in model.weights.values()]
    optimizer, losses = optimizer(parameters), []
    schedule = schedule and schedule(optimizer)
    for _ in range(steps):
        optimizer.zero_grad()
        value = loss(torch.tensor(x).double() @ kernel + bias, torch.tensor(y))
        value.backward()
        if clip_norm:
            torch.nn.utils.clip_grad_norm_(parameters, clip_norm)
        optimizer.step()
        if schedule:
            schedule.step()
        losses.append(value.item())
    return losses, [each.detach().numpy() for each in parameters]


def problem(targets="values"):
    model, random = randomized(rv.Sequential([rv.Dense(4)], (5,), seed=0)), np.random.default_rng(1)
    options = {
        "values": 2 * random.standard_normal((20, 4)),
        "classes": random.integers(4, size=20),
        "probabilities": random.dirichlet(np.ones(4), 20),
    }
    return model, random_inputs(model, 20), options[targets]


CLASS_WEIGHTS = np.array([0.5, 2.0, 1.0, 3.0])
LOSSES = {
    "mse": ("mse", "values", F.mse_loss),
    "mae": ("mae", "values", F.l1_loss),
    "huber": (rv.Huber(0.7), "values", torch.nn.HuberLoss(delta=0.7)),
    "half squared error": ("half_squared_error", "values", lambda a, b: F.mse_loss(a, b, reduction="sum") / 2 / len(a)),
    "classes": ("cross_entropy", "classes", F.cross_entropy),
    "weighted classes": ("cross_entropy", "classes", torch.nn.CrossEntropyLoss(torch.tensor(CLASS_WEIGHTS))),
    "smoothed classes": (rv.CrossEntropy(0.2), "classes", torch.nn.CrossEntropyLoss(label_smoothing=0.2)),
    "probabilities": (rv.CrossEntropy(0.1), "probabilities", torch.nn.CrossEntropyLoss(label_smoothing=0.1)),
    "binary": ("binary_cross_entropy", "probabilities", F.binary_cross_entropy_with_logits),
}


@both
@pytest.mark.parametrize("name", LOSSES)
def test_losses(engine, name):
    loss, targets, torch_loss = LOSSES[name]
    model, x, y = problem(targets)
    losses, weights = train_in_torch(model, x, y, torch_loss, lambda each: torch.optim.SGD(each, 0.5), steps=3)
    sample_weight = CLASS_WEIGHTS[y] if name == "weighted classes" else None
    history = engine.fit(model, x, y, loss=loss, optimizer=rv.SGD(0.5), epochs=3, sample_weight=sample_weight)
    assert history.loss == pytest.approx(losses, rel=1e-5)
    assert_close(list(model.weights.values()), weights)


OPTIMIZERS = [
    (rv.SGD(0.1, weight_decay=0.1), {"weight_decay": 0.1}),
    (rv.SGD(0.1, momentum=0.9, clip_norm=0.5), {"momentum": 0.9}),
    (rv.SGD(0.1, momentum=0.8, nesterov=True), {"momentum": 0.8, "nesterov": True}),
    (rv.RMSprop(0.01), {}),
    (
        rv.RMSprop(0.01, 0.9, 0.1, 0.5, weight_decay=0.1),
        {"alpha": 0.9, "eps": 0.1, "momentum": 0.5, "weight_decay": 0.1},
    ),
    (rv.Adam(0.05), {}),
    (
        rv.Adam(0.05, 0.8, 0.9, 0.1, weight_decay=0.2, clip_norm=1),
        {"betas": (0.8, 0.9), "eps": 0.1, "weight_decay": 0.2},
    ),
    (rv.AdamW(0.05), {}),
    (rv.AdamW(0.05, weight_decay=0.5), {"weight_decay": 0.5}),
]


def fit_by_hand(model, x, y, optimizer, epochs):
    for _ in range(epochs):
        output, pullback = model.vjp(x)
        model.apply_gradients(pullback(2 * (output - y) / y.size)[1], optimizer)


@pytest.mark.parametrize("fit", [rv.Model.fit, reference.fit, fit_by_hand], ids=["core", "reference", "by hand"])
@pytest.mark.parametrize(("optimizer", "options"), OPTIMIZERS, ids=[str(optimizer) for optimizer, _ in OPTIMIZERS])
def test_optimizers(fit, optimizer, options):
    (model, x, y), kind = problem(), getattr(torch.optim, type(optimizer).__name__)
    _, weights = train_in_torch(
        model, x, y, F.mse_loss, lambda each: kind(each, optimizer.learning_rate, **options), 12, optimizer.clip_norm
    )
    fit(model, x, y, optimizer=optimizer, epochs=12)
    assert_close(list(model.weights.values()), weights)


SCHEDULES = [
    (rv.Cosine(0.3, final=0.02), "CosineAnnealingLR", {"T_max": 20, "eta_min": 0.02}),
    (rv.OneCycle(0.3), "OneCycleLR", {"max_lr": 0.3, "total_steps": 20, "cycle_momentum": False}),
    (rv.StepDecay(0.3, every=6, factor=0.5), "StepLR", {"step_size": 6, "gamma": 0.5}),
]


@pytest.mark.parametrize(("schedule", "name", "options"), SCHEDULES, ids=[name for _, name, _ in SCHEDULES])
def test_schedules(schedule, name, options):
    (model, x, y), kind = problem(), getattr(torch.optim.lr_scheduler, name)
    losses, weights = train_in_torch(
        model,
        x,
        y,
        F.mse_loss,
        lambda each: torch.optim.SGD(each, 0.3),
        20,
        schedule=lambda each: kind(each, **options),
    )
    assert model.fit(x, y, optimizer=rv.SGD(schedule), epochs=20).loss == pytest.approx(losses, rel=1e-5)
    assert_close(list(model.weights.values()), weights)
