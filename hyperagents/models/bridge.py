"""The gateway's door into a sandbox, whose network is its own and has nothing else on it."""

from __future__ import annotations

import contextlib
import selectors
import socket
import threading
from collections.abc import Iterator

from hyperagents.models.gateway import Gateway


@contextlib.contextmanager
def bridged(gateway: Gateway) -> Iterator[int]:
    """A file descriptor for `open_gateway.py`. The gateway answers on the listening socket that is sent back on it."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        thread = threading.Thread(target=_accept, args=(gateway, ours), daemon=True)
        thread.start()
        try:
            yield theirs.fileno()
        finally:
            theirs.shutdown(socket.SHUT_RDWR)
            thread.join()


def _accept(gateway: Gateway, channel: socket.socket) -> None:
    """Until the channel is shut."""
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    if not descriptors:
        return
    with socket.socket(fileno=descriptors[0]) as listener, selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        selector.register(channel, selectors.EVENT_READ)
        while all(key.fileobj is listener for key, _ in selector.select()):
            gateway.process_request(*listener.accept())
