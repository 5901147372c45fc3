"""Sending the commands of several jobs to a host together, so that they share a round trip."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from rpslab.measure.hosts.host import Outcome

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    script: str
    stdin: bytes
    timeout: float


RoundTrip = Callable[[Sequence[Request]], list[Outcome]]


class _Job(Generic[T]):
    """A function that pauses whenever it needs the host. Only one runs at a time, in order."""

    def __init__(self, function: Callable[[], T], running: threading.local) -> None:
        self.result: Future[T] = Future()
        self._reply: Future[list[Outcome]] = Future()
        self._paused: queue.SimpleQueue[Sequence[Request]] = queue.SimpleQueue()

        def work() -> None:
            running.job = self
            try:
                self.result.set_result(function())
            except BaseException as error:
                self.result.set_exception(error)
            self._paused.put([])

        threading.Thread(target=work, daemon=True).start()
        self.requests = self._paused.get()  # none, once it has ended

    def ask(self, requests: Sequence[Request]) -> list[Outcome]:
        reply: Future[list[Outcome]] = Future()
        self._reply = reply
        self._paused.put(requests)
        return reply.result()

    def resume(self, answer: list[Outcome] | Exception) -> None:
        if isinstance(answer, Exception):
            self._reply.set_exception(answer)
        else:
            self._reply.set_result(answer)
        self.requests = self._paused.get()


class Batcher:
    def __init__(self) -> None:
        self._running = threading.local()

    def send(self, requests: Sequence[Request], round_trip: RoundTrip) -> list[Outcome]:
        job: _Job[object] | None = getattr(self._running, "job", None)
        return job.ask(requests) if job else round_trip(requests)

    def at_once(self, functions: Sequence[Callable[[], T]], round_trip: RoundTrip) -> list[T]:
        jobs = [_Job(function, self._running) for function in functions]
        while waiting := [job for job in jobs if job.requests]:
            requests = [each for job in waiting for each in job.requests]
            try:
                outcomes = iter(self.send(requests, round_trip))
            except Exception as failure:
                for job in waiting:
                    job.resume(failure)
            else:
                for job in waiting:
                    job.resume(list(islice(outcomes, len(job.requests))))
        return [job.result.result() for job in jobs]
