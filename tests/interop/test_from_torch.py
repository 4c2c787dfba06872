"""`from_torch` gives a model that predicts and trains as the module does, or an error that names the part."""

import numpy as np
import pytest

import ranvier as rv
from tests.core.support import assert_close, random_inputs, random_like
from tests.interop.onnx_runner import exported

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.interop import torch_modules as modules  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Forward(nn.Module):
    """A module whose forward is `function(*parts, *inputs)`."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *x):
        return self.function(*self.parts, *x)


def run(module, x, channels_first=False):
    """Run a module on channels-last arrays."""
    x = torch.tensor(x)
    y = module(x.mT if channels_first else x)
    return y[:, None] if y.ndim == 1 else y.mT if channels_first and y.ndim == 3 else y


def assert_converts(module, shape, channels_first=False, **options):
    model = rv.from_torch(module, shape, **options)
    x = random_inputs(model, 5, time=24)
    assert_close(model.predict(x), run(module.eval(), x, channels_first).detach().numpy())
    return model


@pytest.mark.parametrize(("kind", "shape", "channels_first"), modules.MODULES)
def test_modules_agree_with_pytorch_and_onnx_runtime(kind, shape, channels_first, tmp_path):
    module = kind()
    for _ in range(3):  # so that BatchNorm has statistics of its own
        run(module, 1 + 2 * np.random.default_rng(0).random((8, *(size or 24 for size in shape)), "f"), channels_first)
    model = assert_converts(module, shape, channels_first)
    model.save(tmp_path / "model.safetensors")
    onnx_runtime = exported(rv.load(tmp_path / "model.safetensors"), tmp_path)
    for rows, time in ((1, 24), (3, 9), (17, 30)):
        x = random_inputs(model, rows, time)
        assert_close(onnx_runtime(x), run(module, x, channels_first).detach().numpy())
    history = model.fit(x, model.predict(x) + 1, optimizer=rv.Adam(3e-3), epochs=20)
    assert history.loss[-1] < history.loss[0]


@pytest.mark.parametrize("kind", [modules.ResNet, modules.WaveNet, modules.ConvAutoencoder])
def test_training_goes_on_as_in_pytorch(kind):
    module = kind()
    model = rv.from_torch(module, (24, 3))
    x, optimizer = random_inputs(model, 16), torch.optim.SGD(module.parameters(), 0.1)
    y = random_like(model.predict(x))
    for _ in range(4):
        optimizer.zero_grad()
        F.mse_loss(run(module, x, channels_first=True), torch.tensor(y)).backward()
        optimizer.step()
    model.fit(x, y, optimizer=rv.SGD(0.1), epochs=4)
    assert_close(model.predict(x), run(module.eval(), x, channels_first=True).detach().numpy())


def test_the_model_is_the_one_that_a_user_would_write():
    assert [repr(layer) for layer in rv.from_torch(modules.ConvLSTM(), (24, 3)).layers] == [
        "Conv1D(filters=8, kernel_size=5, padding=(2, 2), name='conv')",
        "BatchNorm(name='norm')",
        "Activation(activation='relu')",
        "MaxPool1D(stride=2)",
        "LSTM(units=12, name='lstm')",
        "Dense(units=4, name='head')",
    ]


@pytest.mark.parametrize("kind", [modules.TCN, modules.WaveNet])
def test_a_causal_module_streams(kind):
    model = rv.from_torch(kind(), (None, 3))
    x, stream = random_inputs(model, 2), model.stream()
    steps, whole = [stream.step(sample) for sample in x.swapaxes(0, 1)], model.predict(x)
    assert_close(steps[-1], whole if whole.ndim == 2 else whole[:, -1])


def test_the_layout_is_read_from_the_layers_when_sizes_cannot_tell():
    assert_converts(nn.Conv1d(4, 4, 1), (4, 4), channels_first=True)
    assert_converts(Forward(lambda conv, x: conv(x.mT).mT, nn.Conv1d(4, 4, 1)), (4, 4))
    assert_converts(Forward(lambda gru, x: gru(x.permute(2, 0, 1))[1][0], nn.GRU(4, 4)), (4, 4), channels_first=True)
    assert_converts(nn.Sequential(nn.BatchNorm1d(4), nn.Flatten(), nn.Linear(16, 1)), (4, 4), channels_first=True)
    assert_converts(nn.Sequential(nn.Flatten(), nn.Linear(16, 1)), (4, 4))
    assert_converts(nn.Sequential(nn.Flatten(), nn.Linear(16, 1)), (4, 4), True, layout="channels_first")


def test_a_channels_first_shape_is_an_error():
    with pytest.raises(ValueError, match=r"Conv1d fails on .* with channels last"):
        rv.from_torch(nn.Conv1d(3, 8, 2), (3, 20))


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("batch_first", [False, True])
def test_a_bare_recurrent_module_gives_every_step(kind, batch_first):
    module = kind(3, 4, num_layers=2, bias=batch_first, batch_first=batch_first, bidirectional=not batch_first)
    model, time = rv.from_torch(module, (3, 3)), int(batch_first)
    x = random_inputs(model, 3)
    assert_close(model.predict(x), module(torch.tensor(x).transpose(1, time))[0].transpose(1, time).detach().numpy())


CHANNELS_FIRST = {
    "even kernel, same": lambda: nn.Conv1d(3, 2, 4, padding="same", dilation=3),
    "reflected": lambda: nn.Conv1d(3, 2, 5, padding=2, padding_mode="reflect"),
    "replicated": lambda: nn.Conv1d(3, 2, 5, padding=2, padding_mode="replicate"),
    "circular": lambda: nn.Conv1d(3, 2, 5, padding=2, padding_mode="circular"),
    "transposed": lambda: nn.ConvTranspose1d(3, 2, 4, stride=3, padding=1, output_padding=2, dilation=2),
    "transposed and cut": lambda: nn.ConvTranspose1d(3, 2, 2, stride=2, padding=2, bias=False),
    "padded pool": lambda: nn.Sequential(nn.ConstantPad1d((2, 1), 0), nn.MaxPool1d(3)),
    "average with padding": lambda: nn.AvgPool1d(3, 2, 1),
    "average without padding": lambda: nn.AvgPool1d(3, 2, 1, count_include_pad=False),
    "adaptive maximum": lambda: nn.AdaptiveMaxPool1d(1),
    "cut to the input's length": lambda: Forward(lambda f, x: f(x)[..., : x.size(-1)], nn.Conv1d(3, 2, 3, padding=2)),
    "pool of the input's length": lambda: Forward(lambda x: F.avg_pool1d(x, x.size(2)).squeeze()),
    "norm without weights": lambda: nn.BatchNorm1d(3, affine=False, momentum=None),
    "float64": lambda: Forward(lambda conv, x: conv(x.double()), nn.Conv1d(3, 2, 2).double()),
}
CHANNELS_LAST = {
    "constants": lambda x: (1 - x) * torch.arange(3) / 4 - 2 / (1 + x**2) + -x.abs(),
    "a constant over time": lambda x: x * torch.linspace(0, 1, 6)[:, None],
    "indices": lambda x: x[:, 1::2, [2, 0]] + x[..., None, 0][:, -3:] + x.narrow(1, 2, 3).select(2, 1).unsqueeze(2),
    "statistics": lambda x: torch.stack([x.std(1), x.std(dim=1, unbiased=False), x.amax(1), x.sum(axis=1)], -1).flatten(
        1
    ),
    "normalised": lambda x: (x - x.mean(1, keepdim=True).detach()) / (x.std(1, keepdim=True) + 1e-5),
    "attention pooling": lambda x: torch.bmm(x[..., 0].softmax(1).unsqueeze(1), x) + x.mT.bmm(x[..., 1:2]).mT,
    "stretched and gated": lambda x: F.glu(x.repeat_interleave(2, dim=1), dim=1),
    "mean of all": lambda x: x.mean((1, 2)),
    "patches": lambda x: x.reshape(len(x), 2, 3, 3).movedim(1, -1).mean(2).flatten(1),
    "parts": lambda x: sum(x.unbind(1)) * x.split([1, 5], 1)[0][:, 0],
    "a product": lambda x: F.layer_norm(F.softplus(x @ torch.arange(6.0).view(3, 2)), (2,), eps=0.1),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", CHANNELS_FIRST)
def test_channels_first_parts(name):
    assert_converts(CHANNELS_FIRST[name](), (None, 3), channels_first=True)


@pytest.mark.parametrize("name", CHANNELS_LAST)
def test_channels_last_parts(name):
    assert_converts(Forward(CHANNELS_LAST[name]), (6, 3))


def test_several_inputs_and_outputs_with_an_embedding():
    def forward(table, gru, past, hour):
        out, h = gru(torch.cat([past, table(hour)], -1))
        return {"steps": out, "last": h[-1]}

    module = Forward(forward, nn.Embedding(24, 2), nn.GRU(5, 4, batch_first=True))
    model = rv.from_torch(module, [(None, 3), (None,)])
    past, hour = random_inputs(model, 4)
    expected = module(torch.tensor(past), torch.tensor(hour).long())
    assert_close(model.predict([past, hour]), [each.detach().numpy() for each in expected.values()])


def test_a_reach_of_thousands_of_steps_with_any_length():
    module = nn.Conv1d(3, 2, 2, dilation=4096)
    model = rv.from_torch(module, (None, 3))
    x = random_inputs(model, 2, time=4100)
    assert_close(model.predict(x), run(module, x, channels_first=True).detach().numpy())


def test_shared_and_frozen_layers_stay_so():
    shared, frozen = nn.Linear(3, 3), nn.Linear(3, 3).requires_grad_(False)
    with torch.no_grad():
        model = assert_converts(nn.Sequential(shared, frozen, shared), (3,))
    assert list(model.weights) == ["0.kernel", "0.bias", "1.kernel", "1.bias"]
    assert model.graph.trainable == ["0.kernel", "0.bias"]


def test_dropout_stays_on_its_own_branch():
    model = rv.from_torch(Forward(lambda drop, x: drop(x) + x, nn.Dropout(0.5)), (100,))
    assert set(model.vjp(np.ones((1, 100)), training=True)[0].flat) == {1, 3}


def test_the_module_is_left_as_it_was():
    module = modules.ResNet()
    module.body.eval()
    before, modes = (
        {name: each.clone() for name, each in module.state_dict().items()},
        [m.training for m in module.modules()],
    )
    rv.from_torch(module, (24, 3))
    assert [part.training for part in module.modules()] == modes
    assert all(torch.equal(each, before[name]) for name, each in module.state_dict().items())
    assert not any(part._forward_hooks or part._forward_pre_hooks for part in module.modules())


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return -gradient


def changes_a_view(x):
    y = x + 0
    y[:, 0].relu_()
    return y


REFUSED = [
    (lambda: nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.ELU())), r"elu in '1\.0' \(ELU\)"),
    (lambda: nn.Sequential(nn.Conv1d(4, 4, 3, groups=2)), r"'0' \(Conv1d\).*groups"),
    (lambda: nn.Sequential(nn.Conv1d(4, 4, 3), nn.GroupNorm(2, 4)), "GroupNorm"),
    (lambda: nn.Sequential(nn.Conv1d(4, 4, 3), nn.Dropout1d()), "Dropout1d"),
    (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), "TransformerEncoderLayer|MultiheadAttention"),
    (lambda: nn.LSTM(4, 5, proj_size=2, batch_first=True), "proj_size"),
    (lambda: nn.GELU("tanh"), "exact GELU"),
    (lambda: nn.MaxPool1d(4, ceil_mode=True), "ceil_mode"),
    (lambda: nn.Upsample(scale_factor=2, mode="linear"), "Upsample"),
    (lambda: nn.BatchNorm1d(4, track_running_stats=False), "running statistics"),
    (lambda: nn.LogSoftmax(-1), "end in the logits"),
    (lambda: nn.Linear(4, 1).half(), r"module\.float\(\)"),
    (lambda: Forward(lambda x: x if x[0, 0, 0] > 0 else -x), "getitem.*rows of a batch"),
    (lambda: Forward(lambda x: x - x.mean(0)), "mean.*rows of a batch"),
    (lambda: Forward(lambda x: torch.from_numpy(x.numpy())), "numpy"),
    (lambda: Forward(lambda x: x.max(1)[1].float()), "position of a maximum"),
    (lambda: Forward(lambda x: torch.add(x, x, alpha=2)), "add.*alpha"),
    (lambda: Forward(lambda x: F.dropout(x)), "even in eval mode"),
    (lambda: Forward(lambda f, x: f(x).detach(), nn.Linear(4, 1)), "detach"),
    (lambda: Forward(lambda f, x: Reversal.apply(f(x)) * 2, nn.Linear(4, 1)), "Reversal"),
    (lambda: Forward(lambda x: torch.ones(len(x), 1)), "does not depend on the input"),
    (lambda: Forward(lambda x: x + torch.randn(4)), "random numbers"),
    (lambda: Forward(lambda x: x / len(x)), "number of rows"),
    (lambda: Forward(changes_a_view), "view in place"),
]


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(("make", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_cannot_be_converted_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        rv.from_torch(make(), (10, 4))


@pytest.mark.parametrize("function", [lambda x: x.sum(1), lambda x: x.mean(1) * x.size(1)])
def test_a_free_length_is_never_baked_in(function):
    with pytest.raises(ValueError, match="of steps"):
        rv.from_torch(Forward(function), (None, 4))
