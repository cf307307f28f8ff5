"""Runs jobs on Dask's workers. The job of a worker that is lost goes to another."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeAlias

import psutil
from distributed import Client, KilledWorker, LocalCluster

from raspwire.boards.jobs import Job, Progress, ToolFailed
from raspwire.boards.routing import no_fit
from raspwire.boards.toolchain import find_tools
from raspwire.compiler.errors import RaspwireError

Made: TypeAlias = dict[str, bytes] | str
"""The products, or the log of a design that does not fit."""

_RETRIES = 1
"""A tool may have been stopped from outside, as for want of memory."""
_POLL_SECONDS = 0.1
_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_REPORTS = 60
_SAME_INSTALLATION = "install the same raspwire[sweep,toolchain] here and on every worker"


class Cluster:
    """Connects to `scheduler`, or else starts `processes`, only when it is first given a job."""

    def __init__(self, scheduler: str | None, processes: int | None, progress: Progress) -> None:
        self._scheduler, self._processes, self._progress = scheduler, processes, progress
        self._stack = ExitStack()
        self._client: Any = None
        self._pending: dict[Any, Job] = {}
        self.submitted = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            if self._pending and self._scheduler is None:
                self._client.cancel(list(self._pending))
                self._client.run(_stop_tools, on_error="ignore")

    def submit(self, job: Job, family: str) -> None:
        self._client = self._client or self._connect()
        task = partial(_run_on_worker, job, family)
        key = f"route-{job.key}-{self._client.id}"
        self._pending[self._client.submit(task, key=key, retries=_RETRIES)] = job
        self.submitted += 1

    def finished(self, *, waits: bool) -> Iterator[tuple[Job, Made | RaspwireError]]:
        """Those that have ended. If it `waits`, that is all of them in the end."""
        heard = time.monotonic()
        while True:
            for future in [future for future in self._pending if future.done()]:
                yield self._pending.pop(future), self._result(future)
                heard = time.monotonic()
            if not waits or not self._pending:
                return
            if time.monotonic() - heard > _SECONDS_BETWEEN_REPORTS:
                self._progress(
                    f"waiting for {len(self._pending)} points, on {self._workers} workers"
                )
                heard = time.monotonic()
            time.sleep(_POLL_SECONDS)

    @property
    def _workers(self) -> int:
        return len(self._client.nthreads())

    def _result(self, future: Any) -> Made | RaspwireError:
        if future.cancelled():
            raise RaspwireError(
                "the scheduler has gone away", "run the command again: it resumes from here"
            )
        try:
            made: Made = future.result()
        except RaspwireError as error:
            return error
        except KilledWorker:
            return RaspwireError("each worker that took it died", "give the workers more memory")
        except Exception as error:
            return RaspwireError(f"its worker raised {error!r:.200}", _SAME_INSTALLATION)
        return made

    def _connect(self) -> Any:
        if self._scheduler is None:
            local = LocalCluster(
                n_workers=self._processes or os.cpu_count() or 1,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
            return self._stack.enter_context(Client(self._stack.enter_context(local)))
        try:
            client = Client(self._scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RaspwireError(
                f"no Dask scheduler answers at {self._scheduler}: {error}",
                "start `dask scheduler`, and give the address that it prints",
            ) from None
        self._progress(f"the scheduler has {len(client.nthreads())} workers")
        return self._stack.enter_context(client)


def _run_on_worker(job: Job, family: str) -> Made:
    tools = find_tools(job.tools)
    for name, wanted in job.tools.items():
        if tools[name].version != wanted.version:
            raise RaspwireError(
                f"its worker has {name} of {tools[name].version}, not {wanted.version}",
                _SAME_INSTALLATION,
            )
    try:
        return replace(job, tools=tools).run()
    except ToolFailed as failure:
        if no_fit(family, failure.log):
            return failure.log
        raise RaspwireError(failure.message, f"on its worker, {failure.remedy}") from None


def _stop_tools() -> None:
    """On a worker that was started here, whose tools would otherwise outlive it."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
