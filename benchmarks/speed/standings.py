"""What a race's result means: ratios, agreement between engines, and targets."""

from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np

from .workloads import WORKLOADS

Result = dict[str, Any]

# By task, then by group of workloads: the least speed-up over the fastest peer in the geometric mean, and on each.
TARGETS = {
    "train": {"standard": (3.5, 1.5), "large": (None, 1.15), "random": (3.0, 1.3)},
    "predict-1": {"standard": (2.0, 1.3), "large": (None, 1.0), "random": (2.0, 1.2)},
    "predict-256": {"standard": (1.4, 1.0), "large": (None, 1.0), "random": (1.4, 1.0)},
}
OVER_REFERENCE = 3.0  # training, in the geometric mean of the standard workloads
NEAR_PEAK = 0.8  # at this share of the peak a single workload meets its target, whatever the peers do
# Of the largest value. Adam's first steps follow the sign of each gradient, so training magnifies rounding.
TOLERANCE = {"train": 1e-2, "predict-1": 1e-4, "predict-256": 1e-4}


class Standing(NamedTuple):
    """One workload in one task."""

    workload: str
    task: str
    group: str
    seconds: dict[str, float]  # by engine, the median of its rounds
    seconds_at_peak: float | None
    differences: dict[str, float]  # by engine, from the answer of `oracle`
    oracle: str | None

    @property
    def fastest_peer(self) -> str | None:
        return min(self.seconds.keys() - {"ranvier"}, key=self.seconds.__getitem__, default=None)

    def over(self, engine: str | None) -> float | None:
        known = engine in self.seconds and "ranvier" in self.seconds
        return self.seconds[engine] / self.seconds["ranvier"] if known else None

    @property
    def speed_up(self) -> float | None:
        return self.over(self.fastest_peer)

    @property
    def share_of_peak(self) -> float | None:
        return self.seconds_at_peak / self.seconds["ranvier"] if self.seconds_at_peak and self.over("ranvier") else None

    @property
    def target(self) -> float:
        return TARGETS[self.task][self.group][1]

    @property
    def met(self) -> bool:
        return (self.speed_up or 0) >= self.target or (self.share_of_peak or 0) >= NEAR_PEAK

    @property
    def dissenters(self) -> list[str]:
        return [name for name, difference in self.differences.items() if not difference <= TOLERANCE[self.task]]


def _standing(name: str, task: str, workload: dict[str, Any], peak: float | None) -> Standing:
    entries = {engine: entry for engine, entry in workload["tasks"][task].items() if entry.get("seconds")}
    answers = {engine: np.array(entry["answer"]) for engine, entry in entries.items()}
    oracle = next((engine for engine in answers if engine != "ranvier"), None)  # the reference, if it ran
    differences = {
        engine: float(np.abs(answer - answers[oracle]).max() / max(np.abs(answers[oracle]).max(), 0.1))
        for engine, answer in answers.items()
        if oracle not in (None, engine)
    }
    seconds = {engine: median(entry["seconds"]) for engine, entry in entries.items()}
    at_peak = workload["flops"][task] / (peak * 1e9) if peak else None
    return Standing(name, task, workload["group"], seconds, at_peak, differences, oracle)


def standings(result: Result) -> list[Standing]:
    peak = result["machine"].get("core_gflops", 0) * result["machine"]["threads"]
    return [
        _standing(name, task, workload, peak)
        for task in TARGETS
        for name, workload in result["workloads"].items()
        if task in workload["tasks"]
    ]


class Outcome(NamedTuple):
    what: str
    measured: float
    target: float
    met: bool


def outcomes(found: list[Standing]) -> list[Outcome]:
    """Each target that these standings bear on. A mean over only some of its workloads says so."""
    listed = []
    for task, groups in TARGETS.items():
        for group, (mean_target, each_target) in groups.items():
            members = [one for one in found if (one.task, one.group) == (task, group) and one.speed_up]
            if not members:
                continue
            whole = sum(workload.group == group for workload in WORKLOADS.values())
            which = f"{len(members)}{f' of the {whole}' if len(members) < whole else ''} {group}"
            if mean_target:
                mean = geometric_mean(one.speed_up for one in members)
                listed.append(Outcome(f"{task}, geometric mean of {which}", mean, mean_target, mean >= mean_target))
            worst = min(members, key=lambda one: (one.met, one.speed_up))
            note = ", near the peak" if worst.met and worst.speed_up < each_target else ""
            what = f"{task}, least of {which} ({worst.workload}{note})"
            listed.append(Outcome(what, worst.speed_up, each_target, worst.met))
            if (task, group) == ("train", "standard") and all(one.over("reference") for one in members):
                mean = geometric_mean(one.over("reference") for one in members)
                what = f"{task}, over the NumPy reference, geometric mean of {which}"
                listed.append(Outcome(what, mean, OVER_REFERENCE, mean >= OVER_REFERENCE))
    return listed


def add_earlier(result: Result, earlier: Result) -> None:
    """Fill in the engines that did not run this time from an earlier result, for the same networks."""
    for setting in ("cpu", "threads", "cap"):
        now, then = result["machine"][setting], earlier["machine"][setting]
        if now != then:
            raise SystemExit(f"the earlier result had {setting} = {then}, and this run has {now}")
    for name, workload in result["workloads"].items():
        old = earlier["workloads"].get(name)
        if old and (old["network"], old["steps"]) == (workload["network"], workload["steps"]):
            for task, entries in workload["tasks"].items():
                for engine in old["tasks"].get(task, {}):
                    if engine not in entries and engine != "ranvier":
                        entries[engine] = old["tasks"][task][engine]
                        result.setdefault("earlier", {})[engine] = earlier["versions"].get(engine)
