"""Gives each attempt a port that no other worker on this machine will choose."""

from __future__ import annotations

import contextlib
import os
import socket

# Below the range from which the kernel numbers outgoing connections, and below torch's default of 29500.
_PORTS = range(20_000, 29_000)


def reserve_port() -> socket.socket:
    """A UDP socket whose port is free for TCP. While it is open, other workers pass over that number.

    A TCP socket cannot hold the place, since the script could not then bind the port.
    """
    first = int.from_bytes(os.urandom(2), "big") % len(_PORTS)
    reservation = socket.socket(type=socket.SOCK_DGRAM)
    for offset in range(len(_PORTS)):
        address = ("", _PORTS[(first + offset) % len(_PORTS)])
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(address)
            reservation.bind(("127.0.0.1", address[1]))
            return reservation
    reservation.close()
    raise OSError(f"no port from {_PORTS.start} to {_PORTS.stop} is free.")
