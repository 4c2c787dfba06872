import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ranvier as rv
from ranvier.power import Fleet, Forecaster
from ranvier.power._workers import on_cluster, on_this_machine

TIMES = pd.date_range("2024-01-01", periods=24 * 10, freq="h")


def quick(**settings):
    return Forecaster("kWh", 6, **{"lookback": 24, "members": 1, "epochs": 1, **settings})


def meter(level):
    return pd.DataFrame({"kWh": level * (2 + np.sin(TIMES.hour.to_numpy() / 24 * 2 * np.pi))}, TIMES)


def long_table(levels):
    return pd.concat([meter(level).assign(meter=name) for name, level in levels.items()]).sort_index(kind="stable")


def test_each_series_gets_what_it_would_get_alone(tmp_path):
    table, fleet = long_table({7: 1, 8: 100}), Fleet(tmp_path, series="meter", jobs=1)
    assert fleet.fit(quick(), table)["status"].to_dict() == {"7": "fitted", "8": "fitted"}
    with rv.threads(1):
        alone = quick().fit(meter(100)).predict(meter(100))
    together = Fleet(tmp_path, series="meter").predict(table)
    assert together["meter"].tolist() == [7] * 6 + [8] * 6
    np.testing.assert_allclose(together["forecast"][6:], alone["forecast"], rtol=1e-5)
    assert list(fleet) == ["7", "8"]


def test_a_bad_series_is_reported_and_stops_no_other(tmp_path):
    tables = {"short": meter(1)[:2], "good": meter(1), "renamed": meter(1).rename(columns={"kWh": "kwh"})}
    fleet = Fleet(tmp_path, jobs=1)
    with pytest.warns(UserWarning, match="2 series failed: 'short', 'renamed'"):
        report = fleet.fit(quick(), tables)
    assert report["status"].tolist() == ["failed", "fitted", "failed"]
    assert "did you mean 'kwh'" in report.loc["renamed", "error"]
    with pytest.warns(UserWarning, match="2 series failed"):
        assert set(fleet.predict(tables)["series"]) == {"good"}
    assert "no forecaster" in fleet.failures["short"]
    with pytest.raises(ValueError, match="no series could be forecast"):
        fleet.predict({"other": meter(1)})


def test_a_rerun_fits_only_what_is_missing_or_changed(tmp_path):
    tables, fleet = {name: meter(1) for name in "abc"}, Fleet(tmp_path, jobs=1)
    first = fleet.fit(quick(), tables)
    next(tmp_path.glob("b-*.json")).unlink()  # as if the run had been killed between its two files
    second = fleet.fit(quick(), tables | {"c": meter(2)})
    assert second["status"].tolist() == ["skipped", "fitted", "fitted"]
    assert second.loc["a", "validation_mae"] == first.loc["a", "validation_mae"]
    assert fleet.fit(quick(seed=1), {"a": meter(1)})["status"].tolist() == ["fitted"]


def test_names_stay_inside_the_folder(tmp_path):
    names = ["../up", "_up", "_UP", "é" * 300]
    fleet = Fleet(tmp_path / "models", jobs=1)
    fleet.fit(quick(), {name: meter(1) for name in names})
    assert sorted(fleet) == sorted(names)
    assert [path.name for path in tmp_path.iterdir()] == ["models"]


def mortal_work():
    def work(job):
        """Kill the worker that runs this: always, or only until the file `job` exists."""
        if job == "always" or (isinstance(job, Path) and not job.exists()):
            if job != "always":
                job.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    return work  # a local function is sent by value, so the workers need not import this module


def assert_only_the_deadly_job_is_lost(run, tmp_path):
    jobs = {"once": tmp_path / "died", "always": "always", "a": None, "b": None}
    results = dict(run(mortal_work(), jobs))
    assert "worker died" in str(results.pop("always"))
    assert results.keys() == {"once", "a", "b"}
    assert all(isinstance(pid, int) and pid != os.getpid() for pid in results.values())
    assert jobs["once"].exists()


def test_a_killed_process_loses_nothing(tmp_path):
    assert_only_the_deadly_job_is_lost(lambda work, jobs: on_this_machine(work, jobs, 2), tmp_path)


def test_on_a_dask_cluster_of_processes(tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        work, address = mortal_work(), cluster.scheduler_address
        results = dict(on_cluster(work, {"once": tmp_path / "died", "other": None}, address))
        assert (tmp_path / "died").exists()
        assert all(isinstance(pid, int) and pid != os.getpid() for pid in results.values())

        fleet = Fleet(tmp_path / "models", scheduler=address)
        with pytest.warns(UserWarning, match="1 series failed"):
            report = fleet.fit(quick(), {"a": meter(1), "short": meter(1)[:2], "b": meter(2)})
        assert report["status"].tolist() == ["fitted", "failed", "fitted"]
        assert len(fleet["b"].predict(meter(2))) == 6

        cluster.scheduler.allowed_failures = 0
        assert "worker died" in str(dict(on_cluster(work, {"always": "always"}, address))["always"])
