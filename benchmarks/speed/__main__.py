"""Time ranvier beside its peers. Each command prints Markdown and writes it to --output; see docs/speed.md."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from . import publish, report, shapes
from .engines import ENGINES
from .race import TASKS, Race, Rivals, machine
from .standings import Result, add_earlier, standings
from .workers import configure
from .workloads import WORKLOADS, Workload

# Each is a module with `run(only: list[str]) -> str`.
CHECKS = {
    "features": "every other layer and call, small and large, beside PyTorch",
    "streaming": "one step of one stream and of thousands, beside ONNX Runtime",
    "startup": "from starting Python to the end of the first epoch, and the import alone",
    "memory": "peak memory in training beside PyTorch, and growth over a million steps",
    "scaling": "ten times the rows or time steps, and gradients that fade into denormals",
    "sharing": "beside a busy core, another fit, other joblib workers or another predicting process",
}


def _parser() -> ArgumentParser:
    common, choice = ArgumentParser(add_help=False), ArgumentParser(add_help=False)
    common.add_argument("--threads", type=int, help="cores for every engine (default: all that this process may use)")
    common.add_argument("--avx2", action="store_true", help="cap ranvier, and the peers that allow it, at AVX2")
    common.add_argument("--output", type=Path, help="path without a suffix (default: build/speed/COMMAND)")
    common.add_argument("--publish", action="store_true", help="also refresh this command's part of docs/speed.md")
    choice.add_argument("workloads", nargs="*", help=f"{', '.join(WORKLOADS)}, standard, large, or drawn names")
    choice.add_argument("--random", type=int, default=0, metavar="COUNT", help="draw this many shapes instead")
    choice.add_argument("--seed", type=int, default=1, help="of the drawn shapes (default: 1)")
    choice.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    choice.add_argument("--engines", nargs="+", choices=ENGINES, help="default: all, or ranvier alone with --peers")

    parser = ArgumentParser("python -m benchmarks.speed", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    race = commands.add_parser("race", parents=[common, choice], help="training and prediction beside every peer")
    race.add_argument("--rounds", type=int, default=5)
    earlier = race.add_mutually_exclusive_group()
    earlier.add_argument("--peers", type=Path, metavar="JSON", help="take the peers' times from an earlier race")
    earlier.add_argument("--rematch", type=Path, metavar="JSON", help="race only the fastest peers of an earlier race")
    commands.add_parser("warm", parents=[common, choice], help="fill the peers' compile caches, timing nothing")
    again = commands.add_parser("report", parents=[common], help="the tables and chart of an earlier race")
    again.add_argument("result", type=Path, metavar="JSON")
    for name, description in CHECKS.items():
        check = commands.add_parser(name, parents=[common], help=description)
        check.add_argument("only", nargs="*", help="only the rows whose names contain one of these")
    return parser


def _chosen(options: Namespace) -> list[Workload]:
    offered = shapes.draw(options.random, options.seed) or list(WORKLOADS.values())
    if unknown := set(options.workloads) - {name for one in offered for name in (one.name, one.group)}:
        raise SystemExit(f"no workload {', '.join(unknown)}; there are {', '.join(one.name for one in offered)}")
    return [one for one in offered if not options.workloads or {one.name, one.group} & set(options.workloads)]


def _draw(result: Result, path: Path) -> None:
    from .chart import draw

    path.parent.mkdir(exist_ok=True)
    draw(result, path)


def _publish(section: str, text: str) -> None:
    pages = ", ".join(page.name for page in publish.refresh(section, text))
    print(f"{section}: refreshed in {pages}" if pages else f"{section}: no page has this section", file=sys.stderr)


def _publish_race(result: Result) -> None:
    drawn = any(workload["group"] == "random" for workload in result["workloads"].values())
    section = " ".join(filter(None, ("race", drawn and "random", result["machine"]["cap"])))
    if section != "race":
        _publish(section, report.brief(result, networks=drawn))
        return
    _draw(result, publish.IMAGES / "speed.png")
    picture = "![Time, speed-up and share of the peak on each workload](images/speed.png)"
    _publish(section, f"{picture}\n\n{report.markdown(result, full=True)}")
    _publish("headline", report.headline(result))


def _report(result: Result, options: Namespace, chart: bool) -> int:
    print(report.markdown(result))
    Path(f"{options.output}.md").write_text(report.markdown(result, full=True), encoding="utf-8")
    if chart and find_spec("matplotlib"):
        _draw(result, Path(f"{options.output}.png"))
    if options.publish:
        _publish_race(result)
    return 1 if report.faults(result) else 0


def _rivals(path: Path, workloads: list[Workload], tasks: list[str]) -> Rivals:
    fastest = {(one.workload, one.task): one.fastest_peer for one in standings(json.loads(path.read_text()))}
    return {(workload.name, task): fastest.get((workload.name, task)) for workload in workloads for task in tasks}


def _race(options: Namespace) -> int:
    earlier = json.loads(options.peers.read_text()) if options.peers else None
    workloads, engines = _chosen(options), options.engines or (["ranvier"] if earlier else list(ENGINES))
    rivals = _rivals(options.rematch, workloads, options.tasks) if options.rematch else None
    engines = [name for name in engines if rivals is None or name in ("ranvier", *rivals.values())]
    with Race(engines, options.tasks, options.rounds, rivals) as race:
        for result in race.run(workloads):
            if earlier:
                add_earlier(result, earlier)
            Path(f"{options.output}.json").write_text(json.dumps(result))  # as it goes: a race may be cut short
    return _report(result, options, chart=not (earlier or options.rematch))


def _warm(options: Namespace) -> int:
    os.environ["OMP_WAIT_POLICY"] = "passive"  # this may share the machine with other work
    with Race(options.engines or ["torch-compile", "jax", "jax-scan"], options.tasks, rounds=0) as race:
        for workload in _chosen(options):
            race.prepare(workload, at_once=1)
            print(f"{workload.name}: compiled", file=sys.stderr)
    return 0


def _check(options: Namespace) -> int:
    text = import_module(f"{__package__}.{options.command}").run(options.only)
    print(text)
    Path(f"{options.output}.md").write_text(text, encoding="utf-8")
    if options.publish:
        _publish(options.command, f"{text}\n{report.computer(machine())}")
    return 0


def main() -> int:
    options = _parser().parse_args()
    configure(options.threads, options.avx2)
    options.output = options.output or Path("build", "speed", options.command)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    if options.command == "report":
        return _report(json.loads(options.result.read_text()), options, chart=True)
    return {"race": _race, "warm": _warm}.get(options.command, _check)(options)


if __name__ == "__main__":
    sys.exit(main())
