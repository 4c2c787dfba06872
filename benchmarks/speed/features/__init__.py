"""Every layer and call outside the race, small and large, beside PyTorch.

A layer is timed within the least network around it. The two sides have the same layers and data but their own
weights, so only the shapes of their results are compared; the test suite compares the values.
"""

from ..engines import require
from ..markdown import among, micros, table, times, verdict
from ..workers import Worker, alternate
from .cases import CASES, SIZES


def run(only: list[str]) -> str:
    require("ranvier", "torch")
    rows = []
    with Worker() as own, Worker(peer=True) as peer:
        for name in among(CASES, only):
            cells, ratios = [], []
            for size in SIZES:
                own.prepare("case", "features.own:job", CASES[name], size)
                peer.prepare("case", "features.pytorch:job", CASES[name], size)
                shapes = own.answer("case")[0].shape, peer.answer("case")[0].shape
                if shapes[0] != shapes[1]:
                    raise SystemExit(f"{name}: ranvier gave shape {shapes[0]} and PyTorch {shapes[1]}")
                ours, theirs = alternate((own, "case"), (peer, "case"))
                calls = size.steps if CASES[name].call in ("fit", "validate") else 1
                ratios.append(theirs / ours)
                cells += [micros(ours / calls), micros(theirs / calls), times(ratios[-1])]
            rows.append([name, *cells, verdict(min(ratios) >= 1)])
    columns = [cell for size in SIZES for cell in (f"{size.name}: ranvier, µs", "PyTorch, µs", "Speed-up")]
    sizes = " ".join(f"{size}." for size in SIZES)
    return table(["Feature", *columns, "Target 1×"], rows) + f"\nTraining is per step. {sizes}\n"
