"""Networks drawn from a seed, with the awkward sizes that users bring."""

from random import Random

from .workloads import FLATTEN, GATES, MEAN, POOL, Layer, Shape, Workload, conv, dense, dilated

WIDTHS = (10, 16, 20, 24, 30, 40, 48, 50, 64, 75, 96, 100, 128)
CHANNELS = (1, 1, 2, 3, 5, 7, 12)
LENGTHS = (24, 30, 50, 60, 96, 100, 144, 200, 336)
BATCHES = (7, 16, 25, 32, 33, 50, 64, 100, 127)
OUTPUTS = (1, 1, 2, 3, 7, 10, 24, 48)
MOST_STEP_FLOPS = 10**9  # about the size of the heavier standard workloads

Network = tuple[Shape, tuple[Layer, ...]]


def _series(random: Random) -> Shape:
    return random.choice(LENGTHS), random.choice(CHANNELS)


def _cell(random: Random, sequences: bool = False) -> Layer:
    return Layer(random.choice(list(GATES)), random.choice(WIDTHS), sequences=sequences)


def _conv(random: Random) -> Layer:
    return conv(random.choice(WIDTHS), random.choice((3, 5, 7, 9)))


def _mlp(random: Random) -> Network:
    widths = random.choices((*WIDTHS, 200, 300, 500), k=random.randint(1, 4))
    return (random.choice((3, 8, 13, 30, 50, 100, 168, 336)),), dense(*widths)


def _cnn(random: Random) -> Network:
    blocks = [layer for _ in range(random.randint(1, 2)) for layer in (_conv(random), POOL)]
    head = random.choice(((MEAN,), (FLATTEN, *dense(random.choice(WIDTHS)))))
    return _series(random), (*blocks, _conv(random), *head)


def _tcn(random: Random) -> Network:
    return _series(random), (*dilated(random.choice(WIDTHS), random.choice((2, 3, 5)), random.randint(2, 5)), MEAN)


def _recurrent(random: Random) -> Network:
    return _series(random), (_cell(random),)


def _stacked(random: Random) -> Network:
    return _series(random), (_cell(random, sequences=True), _cell(random))


def _mixed(random: Random) -> Network:
    return _series(random), (_conv(random), POOL, _cell(random), *dense(random.choice(WIDTHS)))


def _long(random: Random) -> Network:
    hidden = random.choice(((_cell(random),), (_conv(random), POOL, _conv(random), MEAN)))
    return (random.choice((1000, 1500, 2000, 3000)), random.choice(CHANNELS)), hidden


FAMILIES = (_mlp, _cnn, _recurrent, _tcn, _stacked, _mixed, _long)


def draw(count: int, seed: int) -> list[Workload]:
    """The families take turns, so that any seed covers them all; a larger count only adds shapes."""
    random, drawn = Random(seed), list[Workload]()
    while len(drawn) < count:
        family = FAMILIES[len(drawn) % len(FAMILIES)]
        sample, hidden = family(random)
        batch = random.choice((2, 3, 4, 8) if family is _long else BATCHES)
        name = f"{family.__name__[1:]}-{seed}.{len(drawn)}"
        workload = Workload(name, sample, batch, hidden, random.choice(OUTPUTS), "random")
        if workload.step_flops <= MOST_STEP_FLOPS:
            drawn.append(workload)
    return drawn
