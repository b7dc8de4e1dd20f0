"""The socket that the console, the gateway and a worker listen on."""

import socket

from runkeel.serving import bind


def test_a_response_is_not_held_back_for_an_acknowledgement():
    with (
        bind("127.0.0.1", 0, "") as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
