"""One search over a Ray cluster. It needs the extra: `pip install ".[ray]"`.

The search and its database stay in the calling process, and only trials travel. So a worker that is
lost takes with it no more than the trial that it was running, which is tried again.
"""

import math
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from heddle._errors import Error
from heddle.tune._search import Search
from heddle.tune._trial import Config, Failure, Measurement, Objective, Trial, attempt

try:
    import ray
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("heddle.tune.ray needs Ray: `pip install ray`") from error

__all__ = ["run"]

# How often time limits and the size of the cluster are looked at.
_PERIOD = 1.0
# So many workers in a row may die before they are ready.
_MAX_FAILED_STARTS = 8


def run(
    search: Search,
    objective: Objective,
    /,
    *,
    workers: int | None = None,
    gpus_per_worker: int = 1,
    timeout: float | None = None,
    retries: int = 2,
    start_timeout: float = 300.0,
) -> Trial | None:
    """Like `Search.run`, on the cluster that `ray.init` has joined.

    There is a worker for each GPU, or with `gpus_per_worker=0` for each CPU, up to `workers`. Each
    is a process that sees only its own GPU, and needs Heddle installed. They should be of one kind,
    as their times are compared.

    A worker that dies is replaced, and its trial is tried again up to `retries` times before it
    counts as a `Failure`. So does at once a trial that takes over `timeout` seconds. If no worker
    is ready for `start_timeout` seconds, that is an `Error`.
    """
    if not ray.is_initialized():
        raise Error("join a cluster with `ray.init` first")
    for name, value, least in [
        ("workers", workers, 1),
        ("gpus_per_worker", gpus_per_worker, 0),
        ("timeout", timeout, 0),
        ("retries", retries, 0),
    ]:
        if value is not None and not value >= least:
            raise ValueError(f"run: `{name}` cannot be {value}")
    crew = _Crew(search, objective, workers, gpus_per_worker, timeout, retries)
    if workers is None and crew.wanted() == 0:
        raise Error("the cluster has no GPU for a worker: give `gpus_per_worker=0` to use its CPUs")
    try:
        crew.work(start_timeout)
    finally:
        for worker in crew.workers:
            ray.kill(worker.actor)
    return search.best


class _Evaluator:
    """A worker's process."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective

    def start(self) -> None:
        pass

    def evaluate(self, config: Config) -> Measurement | Failure:
        return attempt(self.objective, config)


@dataclass
class _Job:
    config: Config
    losses: int = 0


@dataclass(eq=False)
class _Worker:
    actor: Any
    # What it is doing, if anything: starting, or else its job.
    answer: Any
    job: _Job | None = None
    deadline: float = math.inf


class _Crew:
    def __init__(
        self,
        search: Search,
        objective: Objective,
        most: int | None,
        gpus: int,
        timeout: float | None,
        retries: int,
    ) -> None:
        self.search, self.objective, self.retries = search, ray.put(objective), retries
        self.most, self.gpus, self.timeout = most, gpus, math.inf if timeout is None else timeout
        self.evaluator = ray.remote(num_gpus=gpus, num_cpus=0 if gpus else 1)(_Evaluator)
        self.workers: list[_Worker] = []
        self.waiting: deque[_Job] = deque()
        self.failed_starts = 0

    def wanted(self) -> int:
        """A cluster that scales itself is asked for all that the caller allows."""
        if self.most is not None:
            return self.most
        resources = ray.cluster_resources()
        return int(resources.get("GPU", 0) // self.gpus if self.gpus else resources.get("CPU", 0))

    def work(self, start_timeout: float) -> None:
        last_ready, last_hired = time.monotonic(), -math.inf
        while self.has_work():
            if time.monotonic() >= last_hired + _PERIOD:
                self.hire()
                last_hired = time.monotonic()
            self.assign()
            if any(worker.job for worker in self.workers):
                last_ready = time.monotonic()
            elif time.monotonic() > last_ready + start_timeout:
                raise Error(f"no worker has been ready for {start_timeout} seconds")
            self.collect()

    def has_work(self) -> bool:
        return any(worker.job for worker in self.workers) or self.has_job()

    def has_job(self) -> bool:
        if not self.waiting and (config := self.search.ask()) is not None:
            self.waiting.append(_Job(config))
        return bool(self.waiting)

    def hire(self) -> None:
        for _ in range(self.wanted() - len(self.workers)):
            actor = self.evaluator.remote(self.objective)
            self.workers.append(_Worker(actor, actor.start.remote()))

    def assign(self) -> None:
        """Only to workers that have started, as a replacement may wait for ever for its GPU."""
        for worker in self.workers:
            if worker.answer is None and self.has_job():
                worker.job, worker.deadline = (
                    self.waiting.popleft(),
                    time.monotonic() + self.timeout,
                )
                worker.answer = worker.actor.evaluate.remote(worker.job.config)

    def collect(self) -> None:
        busy = {worker.answer: worker for worker in self.workers if worker.answer is not None}
        if not busy:
            time.sleep(_PERIOD)
            return
        deadline = min(worker.deadline for worker in busy.values())
        ray.wait([*busy], timeout=max(0, min(_PERIOD, deadline - time.monotonic())))
        # Taken before the answers, so that one which came in time is never called late.
        now = time.monotonic()
        answered, _ = ray.wait([*busy], num_returns=len(busy), timeout=0)
        for answer in answered:
            self.hear(busy.pop(answer))
        for worker in busy.values():
            if worker.job and now > worker.deadline:
                late = Failure("timeout", f"it took over {self.timeout} seconds")
                self.search.tell(worker.job.config, late)
                self.dismiss(worker)

    def hear(self, worker: _Worker) -> None:
        job, answer = worker.job, worker.answer
        worker.job, worker.answer, worker.deadline = None, None, math.inf
        try:
            outcome = ray.get(answer)
        except ray.exceptions.RayTaskError:
            # The objective gave no outcome, or cannot be loaded. No other trial would fare better.
            raise
        except ray.exceptions.RayError as error:
            self.dismiss(worker)
            self.mourn(job, error)
        else:
            self.failed_starts = 0
            if job:
                self.search.tell(job.config, outcome)

    def mourn(self, job: _Job | None, error: Exception) -> None:
        if job is None:
            self.failed_starts += 1
            if self.failed_starts >= max(_MAX_FAILED_STARTS, 2 * self.wanted()):
                raise Error(f"workers die as they start: {error}") from error
        elif job.losses < self.retries:
            self.waiting.append(_Job(job.config, job.losses + 1))
        else:
            message = f"{job.losses + 1} workers died on it. The last: {error}"
            self.search.tell(job.config, Failure("run", message))

    def dismiss(self, worker: _Worker) -> None:
        ray.kill(worker.actor)
        self.workers.remove(worker)
