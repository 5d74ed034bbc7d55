"""Keeps daemon threads out of native code during the exit, which they would abort."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Gate:
    def __init__(self) -> None:
        self.open()

    def open(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._closed_by: int | None = None

    def close(self) -> None:
        with self._changed:
            self._closed_by = threading.get_ident()
            self._changed.wait_for(lambda: self._inside <= 0)

    def is_closed(self) -> bool:
        """To this thread. The one that runs the exit handlers may go on."""
        return self._closed_by not in (None, threading.get_ident())

    @contextmanager
    def native_call(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self.is_closed())
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()


gate = _Gate()
atexit.register(gate.close)
os.register_at_fork(after_in_child=gate.open)
