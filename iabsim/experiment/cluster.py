"""Carries out a sweep's runs on the workers of a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from iabsim.errors import UsageError
from iabsim.experiment.advice import command_line
from iabsim.experiment.grid import Job
from iabsim.experiment.parcel import Parcel, run_parcel, unpack_run
from iabsim.experiment.software import installed_software, unlike_installed
from iabsim.experiment.workers import DIED, Mishap, Task, mishap_of

CONNECT_TIMEOUT_S = 10
ANSWER_TIMEOUT_S = 60
WORKER_TIMEOUT_S = 60
POLL_EVERY_S = 0.05
POLLS_PER_ROLL_CALL = 10


class ClusterLost(UsageError):
    """The scheduler or the last worker has gone. The message says how to bring it back."""


@contextmanager
def connect(address: str, tell: Callable[[str], None]) -> Iterator[ClusterWorkers]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs Dask. Install iabsim's `cluster` extra.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No Dask scheduler answers at '{address}' ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    try:
        yield ClusterWorkers(client, address, tell)
    finally:
        with suppress(OSError):  # a scheduler that has gone cannot be told
            client.close()


class ClusterWorkers:
    """Gives each run to one particular idle worker, whose software has been checked.

    Left to itself, Dask would give runs to unchecked workers, and would pass a run that kills its
    worker on to three more.
    """

    def __init__(self, client: Any, address: str, tell: Callable[[str], None]) -> None:
        self._client, self._address, self._tell = client, address, tell
        self._objections: dict[str, str | None] = {}  # by worker's address, why it is unusable
        self._await_a_worker(lambda: self._roll_call(tell=lambda _: None) or self._objections)
        if objection := next(filter(None, self._objections.values()), None):
            raise UsageError(
                f"{objection} Install this machine's versions on that worker, or stop the worker."
            )

    def carry_out(self, tasks: list[Task]) -> Iterator[tuple[Task, Mishap | None]]:
        """Yield each task as it ends, with its mishap if it failed.

        A run whose worker dies gets one more try, after all the others, since the run may not have
        been the cause.
        """
        from distributed import KilledWorker, as_completed

        waiting, running = deque(tasks), dict[Any, tuple[str, Task]]()
        suspects: set[Job] = set()
        ended = as_completed(loop=self._client.loop, with_results=True, raise_errors=False)

        def bereave(task: Task) -> Iterator[tuple[Task, Mishap]]:
            if task.job in suspects:
                yield task, DIED
            else:
                suspects.add(task.job)
                waiting.append(task)

        while waiting or running:
            present = self._roll_call(self._tell)
            for future, result in ended.next_batch(block=False):
                if future not in running or isinstance(result, CancelledError):
                    continue  # the roll call tells whether its worker or the scheduler has gone
                _, task = running.pop(future)
                if future.status != "error":
                    yield task, unpack_run(result, task.folder)
                elif isinstance(result[1], KilledWorker):
                    yield from bereave(task)
                else:
                    yield task, mishap_of(result[1])
            for future, (worker, task) in list(running.items()):
                if worker not in present or future.cancelled():
                    del running[future]
                    self._ask(self._client.cancel, [future], asynchronous=False)
                    yield from bereave(task)
            if waiting and not present:
                try:
                    self._await_a_worker(lambda: self._roll_call(self._tell))
                except ClusterLost:
                    yield from ((task, DIED) for task in waiting if task.job in suspects)
                    if any(task.job not in suspects for task in waiting):
                        raise
                    return
                continue

            idle = deque(present.keys() - {worker for worker, _ in running.values()})
            while waiting and idle:
                task = waiting.popleft()
                try:
                    parcel = Parcel(task)
                except UsageError as error:
                    yield task, mishap_of(error)
                    continue
                future = self._ask(
                    self._client.submit, run_parcel, parcel, workers=[idle[0]], pure=False
                )
                running[future] = idle.popleft(), task
                ended.add(future)
            for _ in range(POLLS_PER_ROLL_CALL):
                if ended.has_ready() or not running:
                    break
                time.sleep(POLL_EVERY_S)

    def _roll_call(self, tell: Callable[[str], None]) -> dict[str, None]:
        """The addresses of the usable workers. A new worker's software is checked first."""
        addresses = self._ask(self._client.nthreads, callback_timeout=ANSWER_TIMEOUT_S)
        self._objections = {a: known for a, known in self._objections.items() if a in addresses}
        if newcomers := [address for address in addresses if address not in self._objections]:
            answers = self._ask(
                self._client.run, installed_software, workers=newcomers, on_error="return"
            )
            for worker, answer in answers.items():
                if isinstance(answer, OSError):
                    continue  # the worker is leaving, or else it is asked again next time
                unlike = (
                    unlike_installed(answer)
                    if isinstance(answer, dict)
                    else [f"no iabsim {installed_software()['iabsim']}"]
                )
                objection = f"The worker at {worker} has {', '.join(unlike)}." if unlike else None
                self._objections[worker] = objection
                if objection:
                    tell(f"{objection} It gets no runs.")
        return {worker: None for worker, objection in self._objections.items() if not objection}

    def _await_a_worker(self, is_there: Callable[[], object]) -> None:
        if is_there():
            return
        self._tell(f"The cluster has no worker to use. Waiting {WORKER_TIMEOUT_S} s for one.")
        deadline_s = time.monotonic() + WORKER_TIMEOUT_S
        while not is_there():
            if time.monotonic() > deadline_s:
                raise ClusterLost(
                    "The scheduler has no workers that this sweep can use. Start some with "
                    f"`{command_line('dask', 'worker', self._address)}`."
                )
            time.sleep(POLL_EVERY_S * POLLS_PER_ROLL_CALL)

    def _ask(self, request: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Make a request of Dask, and raise ClusterLost if the scheduler has gone.

        Dask then raises errors of many kinds, even a plain `Exception`.
        """
        try:
            if self._client.status == "running":
                return request(*arguments, **options)
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
        raise ClusterLost(
            f"The Dask scheduler at '{self._address}' no longer answers. Start it again with "
            "`dask scheduler`, and its workers too."
        )
