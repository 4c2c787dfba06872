from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.speed import publish, race, report, shapes, standings
from benchmarks.speed.engines import ENGINES
from benchmarks.speed.workloads import FLATTEN, POOL, WORKLOADS, Layer, Workload, conv, dense, dilated

CELLS = (Layer("gru", 6, sequences=True), Layer("rnn", 4, sequences=True), Layer("lstm", 7))
SMALL = (
    Workload("dense", (5,), 7, dense(7, 9), 1, "large"),
    Workload("recurrent", (13, 2), 3, (conv(5, 3), POOL, *CELLS), 3, "large"),
    Workload("convolutional", (21, 1), 3, (*dilated(5, 2, 2), POOL, conv(4, 4), FLATTEN), 3, "large"),
)


def result(seconds, answers=None, flops=1e3):
    answers = answers or {}
    entries = {name: {"seconds": [time], "answer": answers.get(name, [1.0])} for name, time in seconds.items()}
    workload = {"network": "", "group": "standard", "steps": 20, "flops": {"train": flops}, "tasks": {"train": entries}}
    machine = {"cpu": "any", "threads": 2, "cap": None, "python": "3", "core_gflops": 100}
    return {"machine": machine, "missing": {}, "versions": {}, "workloads": {"cnn": workload}}


@pytest.mark.parametrize("workload", SMALL, ids=lambda workload: workload.name)
@pytest.mark.parametrize("engine", ["ranvier", "ort"])
def test_engines_compute_the_references_network(engine, workload):
    if ENGINES[engine].missing:
        pytest.skip(f"needs {ENGINES[engine].missing}")
    for task in ("train", "predict-256") if ENGINES[engine].trains else ("predict-256",):
        with ThreadPoolExecutor(1) as aside:  # a peer leaves denormals flushed on the thread that starts it
            got, expected = aside.map(
                lambda name, task=task: race.job(name, workload, task).answer(), (engine, "reference")
            )
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_arithmetic_leaves_out_the_gradient_of_the_data():
    workload = WORKLOADS["mlp-s"]
    assert workload.row_flops == 2 * (32 * 64 + 64 * 32 + 32)
    assert workload.step_flops == 32 * (3 * workload.row_flops - 2 * 32 * 64)


def test_drawn_shapes_follow_the_seed():
    assert shapes.draw(20, 1)[:5] == shapes.draw(5, 1)
    assert list(map(str, shapes.draw(5, 1))) != list(map(str, shapes.draw(5, 2)))


@pytest.mark.parametrize(("flops", "met"), [(1e3, False), (1.7e8, True)])
def test_a_target_is_against_the_fastest_peer_or_the_peak(flops, met):
    (one,) = standings.standings(result({"ranvier": 1e-3, "torch": 9e-3, "jax": 1.2e-3}, flops=flops))
    assert (one.fastest_peer, one.speed_up, one.met) == ("jax", pytest.approx(1.2), met)


@pytest.mark.parametrize("wrong", [1.1, float("nan")])
def test_a_different_answer_is_a_fault(wrong):
    raced = result({"ranvier": 1, "reference": 9, "torch": 5}, {"ranvier": [wrong]})
    (fault,) = report.faults(raced)
    assert "ranvier on cnn" in fault
    assert fault in report.markdown(raced)


def test_earlier_peers_are_added_and_named_but_not_from_another_set_up():
    now, earlier = result({"ranvier": 1}), result({"ranvier": 4, "torch": 5})
    standings.add_earlier(now, earlier)
    assert standings.standings(now)[0].speed_up == 5
    assert "earlier run: torch" in report.markdown(now)
    earlier["machine"]["cap"] = "avx2"
    with pytest.raises(SystemExit, match="cap"):
        standings.add_earlier(now, earlier)


def test_a_rematch_invites_only_the_earlier_winner():
    rivals = {("mlp-s", "predict-1"): "reference"}
    with race.Race(["ranvier", "reference"], ["predict-1", "predict-256"], 1, rivals) as rematch:
        (raced,) = rematch.run([WORKLOADS["mlp-s"]])
    one_row, many_rows = standings.standings(raced)
    assert (set(one_row.seconds), set(many_rows.seconds)) == ({"ranvier", "reference"}, {"ranvier"})
    assert not report.faults(raced)


def test_a_missing_peer_is_named(monkeypatch):
    monkeypatch.setitem(ENGINES, "jax", ENGINES["jax"]._replace(packages=("no_such_package",)))
    with race.Race(["jax"], ["train"], 1) as empty:
        (raced,) = empty.run([WORKLOADS["mlp-s"]])
    assert "Missing: JAX (needs no_such_package)" in report.markdown(raced)


def test_the_headline_shows_a_loss_and_the_reference():
    assert "| cnn | 0.50× | – | – | 4.00× |" in report.headline(result({"ranvier": 2, "reference": 8, "jax": 1}), False)


def test_publishing_replaces_one_section_and_nothing_else(tmp_path):
    page, other = tmp_path / "page.md", "<!-- speed: race random -->\nkept\n<!-- end -->\n"
    page.write_text(f"before\n<!-- speed: race -->\n<!-- end -->\n{other}")
    for text in ("old", r"new \1"):
        assert publish.refresh("race", text, (page, tmp_path / "absent.md")) == [page]
    assert page.read_text() == f"before\n<!-- speed: race -->\n\nnew \\1\n\n<!-- end -->\n{other}"
