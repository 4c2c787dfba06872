"""A race's result as Markdown."""

from statistics import geometric_mean
from typing import Any

from .engines import ENGINES
from .markdown import micros, table, times, verdict
from .standings import TOLERANCE, Result, Standing, outcomes, standings

TITLES = {"train": "Training step", "predict-1": "Predict 1 row", "predict-256": "Predict 256 rows"}


def computer(machine: dict[str, Any]) -> str:
    cap = f", capped at {machine['cap'].upper()}" if machine["cap"] else ""
    return f"Measured on {machine['cpu']}{cap}, {machine['threads']} threads, Python {machine['python']}."


def _machine(result: Result) -> str:
    machine = result["machine"]
    lines = [computer(machine)]
    if "ranvier" in machine:
        own = "ranvier {version} on {instruction_set}".format(**machine["ranvier"])
        peak = "{core_gflops:.0f} GFLOP/s a core (the lowest reading was {least_core_gflops:.0f})".format(**machine)
        lines.append(f"{own}; float32 peak {peak}.")
    for key, opening in (("versions", "Peers"), ("earlier", "Taken from an earlier run")):
        if versions := {ENGINES[name].packages[0]: version for name, version in result.get(key, {}).items()}:
            lines.append(f"{opening}: {', '.join(f'{name} {version}' for name, version in sorted(versions.items()))}.")
    lines += [f"Missing: {ENGINES[name].label} (needs {', '.join(lack)})." for name, lack in result["missing"].items()]
    entered = {"ranvier", *result["versions"], *result["missing"], *result.get("earlier", {})}
    if result.get("rematch"):
        lines.append("On each row only the fastest peer of an earlier race took part.")
    elif left_out := [engine.label for name, engine in ENGINES.items() if name not in entered]:
        lines.append(f"Left out: {'; '.join(left_out)}.")
    return "\n".join(lines) + "\n"


def _row(one: Standing) -> list[str]:
    peer = one.fastest_peer
    return [
        one.workload,
        micros(one.seconds.get("ranvier")),
        f"{micros(one.seconds[peer])} {ENGINES[peer].label}" if peer else "–",
        times(one.speed_up),
        times(one.over("reference")),
        f"{one.share_of_peak:.0%}" if one.share_of_peak else "–",
        f"{one.target:g}× {verdict(one.met)}" if one.speed_up else "–",
    ]


def _all_times(found: list[Standing]) -> str:
    names = [name for name in ENGINES if any(name in one.seconds for one in found)]
    rows = ([one.workload, *(micros(one.seconds.get(name)) for name in names)] for one in found)
    return table(["µs", *(ENGINES[name].label for name in names)], rows)


def faults(result: Result) -> list[str]:
    """Engines that failed, or whose answer was not that of the others."""
    failures = [
        f"**Failed:** {ENGINES[engine].label} on {name}, {task}: {entry['failed']}"
        for name, workload in result["workloads"].items()
        for task, entries in workload["tasks"].items()
        for engine, entry in entries.items()
        if "failed" in entry
    ]
    return failures + [
        f"**Disagrees:** {ENGINES[engine].label} on {one.workload}, {one.task}: {one.differences[engine]:.1e}"
        f" from {ENGINES[one.oracle].label}"
        for one in standings(result)
        for engine in one.dissenters
    ]


def _agreement(found: list[Standing]) -> str:
    oracles = " or ".join(sorted({ENGINES[one.oracle].label for one in found if one.oracle}))
    lines = []
    for task, title in TITLES.items():
        if differences := [value for one in found if one.task == task for value in one.differences.values()]:
            lines.append(f"{title.lower()} {max(differences):.0e} (limit {TOLERANCE[task]:.0e})")
    return f"Largest difference of any engine from {oracles}: {', '.join(lines)}.\n" if lines else "Nothing compared.\n"


def _ending(result: Result, found: list[Standing]) -> list[str]:
    rows = [[one.what, times(one.measured), f"{one.target:g}× {verdict(one.met)}"] for one in outcomes(found)]
    targets = [table(["Speed-up", "Measured", "Target"], rows)] if rows else []
    return [*targets, _agreement(found), *(f"{fault}\n" for fault in faults(result))]


def headline(result: Result, networks: bool = True) -> str:
    """Speed-ups alone: a row for each workload, and the geometric mean of each group that has a target for it."""
    found = {(one.workload, one.task): one for one in standings(result)}
    columns = {f"{title} over the fastest peer": (task, None) for task, title in TITLES.items()}
    columns["Training step over the NumPy reference"] = ("train", "reference")

    def ratio(name: str, task: str, engine: str | None) -> float | None:
        one = found.get((name, task))
        return one.over(engine or one.fastest_peer) if one else None

    rows = []
    for group in ("standard", "large", "random"):
        members = {name: workload for name, workload in result["workloads"].items() if workload["group"] == group}
        ratios = [[ratio(name, *column) for column in columns.values()] for name in members]
        for (name, workload), values in zip(members.items(), ratios, strict=True):
            rows.append([f"{name} ({workload['network']})" if networks else name, *map(times, values)])
        if members and group != "large":
            means = (geometric_mean(values) if all(values) else None for values in zip(*ratios, strict=True))
            rows.append([f"**Geometric mean of these {len(members)}**", *(f"**{times(mean)}**" for mean in means)])
    return table(["Workload", *columns], rows)


def brief(result: Result, networks: bool) -> str:
    return "\n".join([_machine(result), headline(result, networks), *_ending(result, standings(result))])


def markdown(result: Result, full: bool = False) -> str:
    """With `full`, also the networks and every engine's time."""
    found, parts = standings(result), [_machine(result)]
    heading = ["Workload", "ranvier, µs", "Fastest peer, µs", "Speed-up", "Over NumPy", "Share of peak", "Target"]
    if full:
        networks = ([name, workload["network"]] for name, workload in result["workloads"].items())
        parts.append(table(["Workload", "Sample, batch and layers"], networks))
    for task, title in TITLES.items():
        if members := [one for one in found if one.task == task]:
            parts += [f"### {title}\n", table(heading, map(_row, members)), *([_all_times(members)] if full else [])]
    return "\n".join([*parts, "### Targets and agreement\n", *_ending(result, found)])
