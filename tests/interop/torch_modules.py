"""PyTorch modules, written in the ways in which users write them."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class Perceptron(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.randn(6))
        self.register_buffer("std", torch.rand(6) + 0.5)
        self.hidden, self.norm, self.out = nn.Linear(6, 16), nn.BatchNorm1d(16), nn.Linear(16, 1)

    def forward(self, x):
        assert x.dim() == 2
        x = F.relu(self.norm(self.hidden((x - self.mean) / self.std)))
        return 100 * self.out(F.dropout(x, 0.2, self.training)).squeeze(-1) + 5


class Chomp(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size = size

    def forward(self, x):
        return x[:, :, : -self.size].contiguous()


class TemporalBlock(nn.Module):
    def __init__(self, channels, filters, dilation):
        super().__init__()
        steps = []
        for width in (channels, filters):
            conv = nn.Conv1d(width, filters, 3, padding=2 * dilation, dilation=dilation)
            steps += [nn.utils.parametrizations.weight_norm(conv), Chomp(2 * dilation), nn.ReLU(), nn.Dropout(0.1)]
        self.net = nn.Sequential(*steps)
        self.skip = nn.Conv1d(channels, filters, 1) if channels != filters else nn.Identity()

    def forward(self, x):
        return torch.relu(self.net(x) + self.skip(x))


class TCN(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(TemporalBlock(3, 8, 1), TemporalBlock(8, 8, 2), TemporalBlock(8, 8, 4))
        self.head = nn.Linear(8, 2)

    def forward(self, x):
        return self.head(self.blocks(x)[:, :, -1])


class ConvLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.pool = nn.Conv1d(3, 8, 5, padding="same"), nn.BatchNorm1d(8), nn.MaxPool1d(2)
        self.lstm, self.head = nn.LSTM(8, 12, batch_first=True), nn.Linear(12, 4)

    def forward(self, x):
        x = self.pool(F.relu(self.norm(self.conv(x.permute(0, 2, 1))))).transpose(1, 2)
        out, _ = self.lstm(x)
        return self.head(out[:, -1])


class BidirectionalGRU(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(3, 7, num_layers=2, batch_first=True, bidirectional=True, dropout=0.2)
        self.head = nn.Linear(28, 3)

    def forward(self, x):
        self.gru.flatten_parameters()
        out, h = self.gru(x)
        return self.head(torch.cat((h[-2, :, :], h[-1, :, :], out[:, -1, :]), dim=1)).softmax(dim=1)


class StackedLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(3, 9, 2, batch_first=True), nn.Linear(9, 1)

    def forward(self, x):
        h0 = torch.zeros(2, x.size(0), 9).to(x.device)
        c0 = x.new_zeros(2, len(x), 9)
        out, _ = self.lstm(x, (h0.detach(), c0))
        rows, time, width = out.shape
        return self.head(out.contiguous().view(-1, width)).view(rows, time, 1)


class ConvAutoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv1d(3, 8, 7, 2, 3), nn.GELU(), nn.Conv1d(8, 4, 3, 2, 1), nn.LeakyReLU(0.2),
            nn.Flatten(), nn.Linear(24, 5),
        )  # fmt: skip
        self.decoder = nn.Sequential(
            nn.Linear(5, 24), nn.Unflatten(1, (4, 6)), nn.ConvTranspose1d(4, 8, 3, 2, 1, output_padding=1), nn.SiLU(),
            nn.Upsample(scale_factor=2), nn.Conv1d(8, 3, 3, padding=1), nn.Tanh(),
        )  # fmt: skip

    def forward(self, x):
        return self.decoder(self.encoder(x))


class LSTMAutoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.LSTM(3, 6, batch_first=True), nn.LSTM(6, 6, batch_first=True)
        self.out = nn.Linear(6, 3)

    def forward(self, x):
        _, (h, _) = self.encoder(x)
        return self.out(self.decoder(h.squeeze(0).unsqueeze(1).repeat(1, x.shape[1], 1))[0])


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(3, 8, 7, 2, 3, bias=False), nn.BatchNorm1d(8), nn.ReLU(inplace=True))
        self.body = nn.Sequential(nn.Conv1d(8, 8, 3, padding=1), nn.BatchNorm1d(8))
        self.squeeze = nn.Sequential(nn.Linear(8, 2), nn.ReLU(), nn.Linear(2, 8), nn.Sigmoid())
        self.pool, self.head = nn.AdaptiveAvgPool1d(1), nn.Linear(16, 5)

    def forward(self, x):
        x = F.max_pool1d(self.stem(x), 3, stride=2, padding=1)
        out = self.body(x)
        out = out * self.squeeze(out.mean(-1)).unsqueeze(-1).expand_as(out)
        out += x
        out = F.relu(out, inplace=True)
        return self.head(torch.cat([self.pool(out).view(out.size(0), -1), out.max(dim=2).values], 1))


class WaveNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.start = nn.Conv1d(3, 6, 1)
        self.convs = nn.ModuleList(nn.Conv1d(6, 12, 2, dilation=2**level) for level in range(3))

    def forward(self, x):
        x, skips = self.start(x), []
        for conv in self.convs:
            signal, gate = conv(F.pad(x, (conv.dilation[0], 0))).chunk(2, dim=1)
            skips.append(torch.tanh(signal) * torch.sigmoid(gate))
            x = (x + skips[-1]) / math.sqrt(2)
        return sum(skips)


class AttentionRNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.randn(1, 24, 3))
        self.rnn, self.norm = nn.RNN(3, 8, nonlinearity="relu"), nn.LayerNorm(8)
        self.score, self.head = nn.Linear(8, 1), nn.Linear(8, 12)

    def forward(self, x):
        out = self.norm(self.rnn((x + self.position).transpose(0, 1))[0].transpose(0, 1))
        return self.head((F.softmax(self.score(out), dim=1) * out).sum(dim=1)).reshape(-1, 4, 3)


class Seq2Seq(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.LSTM(3, 5, 2, batch_first=True), nn.LSTM(1, 5, 2, batch_first=True)
        self.out = nn.Linear(5, 1)

    def forward(self, x):
        _, state = self.encoder(x)
        step, steps = x[:, -1:, :1], []
        for _ in range(4):
            out, state = self.decoder(step, state)
            step = self.out(out)
            steps.append(step)
        return torch.cat(steps, dim=1)


class DLinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.average, self.trend, self.season = nn.AvgPool1d(5, stride=1), nn.Linear(24, 6), nn.Linear(24, 6)

    def forward(self, x):
        padded = torch.cat([x[:, :1].repeat(1, 2, 1), x, x[:, -1:].repeat(1, 2, 1)], dim=1)
        trend = self.average(padded.permute(0, 2, 1))
        return (self.trend(trend) + self.season(x.permute(0, 2, 1) - trend)).permute(0, 2, 1)


class CellLoop(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.LSTMCell(3, 4), nn.GRUCell(4, 2)
        self.start = nn.Parameter(torch.randn(2))

    def forward(self, x):
        state, h, steps = None, self.start.expand(x.size(0), -1), []
        for t in range(x.size(1)):
            state = self.first(x[:, t], state)
            h = self.second(state[0], h)
            steps.append(h)
        return torch.stack(steps, dim=1)


# Each with its input shape, and whether it takes and gives (rows, channels, time).
MODULES = [
    (Perceptron, (6,), False),
    (TCN, (None, 3), True),
    (ConvLSTM, (None, 3), False),
    (BidirectionalGRU, (None, 3), False),
    (StackedLSTM, (None, 3), False),
    (ConvAutoencoder, (24, 3), True),
    (LSTMAutoencoder, (24, 3), False),
    (ResNet, (None, 3), True),
    (WaveNet, (None, 3), True),
    (AttentionRNN, (24, 3), False),
    (Seq2Seq, (None, 3), False),
    (DLinear, (24, 3), False),
    (CellLoop, (5, 3), False),
]
