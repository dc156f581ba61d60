"""Python handles Ctrl-C only between its own instructions, so long calls run on another thread."""

import atexit
import queue
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._library import Handle, InputError, library

Event = TypeVar("Event")
Result = TypeVar("Result")

CANCEL_INTERVAL = 0.02

# The workers that can be cancelled, each with its cancellation.
running: dict[threading.Thread, Handle] = {}


def stop(worker: threading.Thread) -> None:
    if cancellation := running.get(worker):
        library.ingot_cancel(cancellation)
        if worker.is_alive():
            worker.join()


@atexit.register
def stop_all() -> None:
    """A worker that calls back once Python is shutting down is ended inside the library, which aborts."""
    for worker in list(running):
        stop(worker)


@dataclass
class Outcome:
    result: Any = None
    error: BaseException | None = None


class Job(Generic[Event]):
    """Runs calls into the library, and brings what their callback reports to the waiting thread."""

    def __init__(self, options: Any = None, cancel: threading.Event | None = None) -> None:
        """Calls without `options` cannot be cancelled. Ctrl-C leaves them to finish in the background."""
        self._reports: queue.SimpleQueue[Event | Outcome] = queue.SimpleQueue()
        self._cancel = cancel
        self._cancellation = None
        if options is not None:
            self._cancellation = Handle(library.ingot_cancellation_create, library.ingot_cancellation_free)
            options.cancellation = self._cancellation.address

    def handler(self, prototype: Any, read: Callable[[Any], Event]) -> Any:
        """A callback for the library."""
        reports = self._reports

        def report(event: Any, _user_data: object) -> int:
            reports.put(read(event.contents))
            return 0

        return prototype(report)

    def events(self, action: Callable[[], Result]) -> Generator[Event, None, Result]:
        """Closing the generator cancels the call."""
        self._heed_cancel()
        worker = threading.Thread(target=self._work, args=[action], daemon=True)
        if self._cancellation is not None:
            running[worker] = self._cancellation
        try:
            worker.start()
            while not isinstance(report := self._next_report(worker), Outcome):
                yield report
        except BaseException:
            stop(worker)
            raise
        finally:
            running.pop(worker, None)
        if report.error is not None:
            raise report.error
        result: Result = report.result
        return result

    def run(self, action: Callable[[], Result], on_event: Callable[[Event], object] | None = None) -> Result:
        events = self.events(action)
        try:
            while True:
                try:
                    event = next(events)
                except StopIteration as end:
                    result: Result = end.value
                    return result
                if on_event is not None:
                    on_event(event)
        finally:
            events.close()

    def _work(self, action: Callable[[], object]) -> None:
        try:
            self._reports.put(Outcome(result=action()))
        except BaseException as error:
            self._reports.put(Outcome(error=error))

    def _heed_cancel(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            library.ingot_cancel(self._cancellation)

    def _next_report(self, worker: threading.Thread) -> Event | Outcome:
        while True:
            self._heed_cancel()
            try:
                return self._reports.get(timeout=CANCEL_INTERVAL)
            except queue.Empty:
                if not worker.is_alive() and self._reports.empty():
                    raise InputError(
                        "this call began before a fork, and goes on only in the parent"
                    ) from None
