import socket

import pytest

from hypersweep.agent.launch import ports


def test_a_reserved_port_can_be_listened_on_but_is_not_given_out_again(monkeypatch):
    with ports.reserve_port() as reservation:
        port = reservation.getsockname()[1]
        monkeypatch.setattr(ports, "_PORTS", range(port, port + 1))
        with pytest.raises(OSError, match="no port"):
            ports.reserve_port()
        server = socket.create_server(("", port))
    with server, pytest.raises(OSError, match="no port"):
        ports.reserve_port()
    with ports.reserve_port() as again:
        assert again.getsockname()[1] == port
