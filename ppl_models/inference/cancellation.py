"""Let Ctrl-C cancel fits that run in other threads."""

import threading
from concurrent.futures import CancelledError

_thread_state = threading.local()


def set_cancel_event(cancel_event: threading.Event) -> None:
    """Register the event that `raise_if_cancelled` checks in the calling thread."""
    _thread_state.cancel_event = cancel_event


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the calling thread's cancel event is set."""
    if hasattr(_thread_state, "cancel_event") and _thread_state.cancel_event.is_set():
        raise CancelledError
