"""Running many jobs on processes that may die: on this machine through joblib, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

from ranvier._extras import needs

Result = TypeVar("Result")

_DIED = "its worker died again and again, perhaps for lack of memory"
_QUEUED_ON_CLUSTER = 256  # beyond one job for each thread; more would only fill the scheduler's memory


def on_this_machine(
    work: Callable[[Any], Result], jobs: Mapping[str, Any], processes: int
) -> Iterator[tuple[str, Result | Exception]]:
    """Yield each job's name and result as it ends. One that kills its worker twice gets an exception instead."""
    from joblib import Parallel, delayed

    waiting = dict(jobs)
    started: list[str] = []

    def calls(names: list[str]) -> Iterator[Any]:
        for name in names:
            started.append(name)
            yield delayed(_named)(work, name, jobs[name])

    def run(names: list[str]) -> Iterator[tuple[str, Result]]:
        for name, result in Parallel(processes, batch_size=1, return_as="generator_unordered")(calls(names)):
            del waiting[name]
            yield name, result

    while waiting:
        try:
            yield from run(list(waiting))
        except BrokenProcessPool:
            # A death ends all the jobs in hand. Running those one by one shows whether one was the cause.
            for suspect in [name for name in started if name in waiting]:
                try:
                    yield from run([suspect])
                except BrokenProcessPool:
                    del waiting[suspect]
                    yield suspect, RuntimeError(_DIED)


def on_cluster(
    work: Callable[[Any], Result], jobs: Mapping[str, Any], scheduler: str
) -> Iterator[tuple[str, Result | Exception]]:
    """The same on a Dask cluster, which itself gives a dead worker's jobs to another.

    This goes around joblib's Dask backend, which waits forever for a job that Dask has given up, and does the work
    in the caller's process if the cluster has one thread.
    """
    with needs('"dask[distributed]"'):
        import distributed

    with distributed.Client(scheduler, set_as_default=False) as client:
        waiting, names = iter(jobs), {}
        running = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for name in islice(waiting, count):
                future = client.submit(work, jobs[name], pure=False)
                names[future.key] = name
                running.add(future)

        submit(sum(client.nthreads().values()) + _QUEUED_ON_CLUSTER)
        for future in running:
            submit(1)
            try:
                result = future.result()
            except distributed.KilledWorker:
                result = RuntimeError(_DIED)
            except Exception as error:
                result = error
            yield names.pop(future.key), result


def _named(work: Callable[[Any], Result], name: str, job: Any) -> tuple[str, Result]:
    return name, work(job)
