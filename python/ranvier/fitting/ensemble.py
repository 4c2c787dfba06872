"""Several models that train side by side and predict together."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ranvier as rv
from ranvier.fitting.records import nest, part
from ranvier.storage import Record


def member_seeds(seed: int | None, count: int) -> list[int]:
    """Return `count` unrelated seeds, so that the ensembles of seeds 0 and 1 share no member."""
    return [int(word) for word in np.random.SeedSequence(seed).generate_state(count)]


class Ensemble:
    """Models whose predictions are averaged.

    Whole members on a thread each never wait for one another, so they use the cores better than one model split
    over threads would.

    >>> ensemble = Ensemble(rv.Sequential([rv.Dense(1)], input_shape=(3,), seed=s) for s in member_seeds(0, 4))
    >>> histories = ensemble.fit(np.eye(3), np.ones(3), epochs=5)
    >>> ensemble.predict(np.eye(3)).shape
    (3, 1)
    """

    def __init__(self, members: Iterable[rv.Model]) -> None:
        self.members = list(members)
        if not self.members:
            raise ValueError("an ensemble needs at least one member")

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        *,
        epochs: int,
        verbose: bool = True,
        each: Callable[[int], Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> list[rv.History]:
        """Train every member with the options of `Model.fit`, under one progress bar.

        `each(index)` gives the arguments in which a member differs, such as its own `rows`, `x` or `epochs`; it is
        called on the member's thread just before it trains. Ctrl-C, or an error in one member, stops them all.
        """
        from tqdm.auto import tqdm

        budget = rv.info()["threads"]
        workers = min(budget, len(self.members))
        stop = threading.Event()
        progress = [0.0] * len(self.members)

        def train(index: int) -> rv.History:
            arguments = {"x": x, "y": y, "epochs": epochs, **options, **(each(index) if each else {})}
            callback = arguments.pop("callback", None)

            def after_epoch(history: rv.History) -> bool:
                progress[index] = len(history.loss) / arguments["epochs"]
                return bool(callback and callback(history))

            with rv.threads(budget // workers):
                history = self.members[index].fit(**arguments, callback=after_epoch, stop=stop, verbose=False)
            progress[index] = 1.0
            return history

        layout = "training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        pool = ThreadPoolExecutor(workers, thread_name_prefix="ranvier")
        try:
            with tqdm(total=len(progress), disable=None if verbose else True, leave=False, bar_format=layout) as bar:
                jobs = pending = [pool.submit(train, index) for index in range(len(self.members))]
                while pending:
                    done, running = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
                    for job in done:
                        job.result()
                    pending = list(running)
                    bar.update(sum(progress) - bar.n)
            return [job.result() for job in jobs]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def predict_each(self, x: Any, **options: Any) -> NDArray[np.float32]:
        """Return every member's prediction, `(members, rows, ...)`; the options are those of `Model.predict`."""
        return np.stack([member.predict(x, **options) for member in self.members])

    def predict(self, x: Any, **options: Any) -> NDArray[np.float32]:
        """Return the mean of the members' predictions; the options are those of `Model.predict`."""
        total: NDArray[np.float32] = self.members[0].predict(x, **options)
        for member in self.members[1:]:
            total += member.predict(x, **options)
        total /= len(self.members)
        return total

    def to_record(self) -> Record:
        """Return the members as plain data, without their optimizers' state."""
        members = {str(index): member.to_record(optimizer_state=False) for index, member in enumerate(self.members)}
        return nest({"members": len(members)}, members)

    @classmethod
    def from_record(cls, record: Record) -> Ensemble:
        """Rebuild an ensemble from what `to_record` gave."""
        return cls(rv.Model.from_record(part(record, str(index))) for index in range(record.description["members"]))
