"""Loopback ports, and a proxy that fails on request."""

import contextlib
import fcntl
import os
import socket
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlsplit

HOST = "127.0.0.1"
# Below the range that the kernel gives to outgoing connections, so none of those can take the
# port of a server while it restarts.
PORTS = range(15000, 32000)


def free_port() -> int:
    """Return a closed port that no other test process is given, as they all share one counter."""
    with Path(tempfile.gettempdir(), f"runkeel-test-ports-{os.getuid()}").open("a+") as counter:
        fcntl.flock(counter, fcntl.LOCK_EX)
        counter.seek(0)
        last = int(counter.read() or 0)
        for step in range(1, len(PORTS)):
            position = (last + step) % len(PORTS)
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind((HOST, PORTS[position]))
                counter.truncate(0)
                counter.write(str(position))
                return PORTS[position]
    raise OSError("no loopback port is free")


class Proxy:
    """A TCP proxy to the server at `url`, which fails on request. Give the client `proxy.url`."""

    def __init__(self, url: str):
        target = urlsplit(url)
        self.port = free_port()
        credentials, at, _ = target.netloc.rpartition("@")
        self.url = target._replace(netloc=f"{credentials}{at}{HOST}:{self.port}").geturl()
        self.attempts = 0
        self._target = (target.hostname, target.port)
        self._sockets = set()
        self._lock = threading.Lock()
        self._refusing = False
        self._flowing = threading.Event()
        self._flowing.set()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._listener = socket.create_server((HOST, self.port), backlog=512)
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()
        return self

    def stop(self):
        self.refuse()
        _hang_up(self._listener)
        self._listener.close()
        self._flowing.set()

    def cut(self):
        """Break the open connections. New ones still get through."""
        with self._lock:
            for connection in self._sockets:
                _hang_up(connection)

    def refuse(self):
        """Break the open connections and every new one, until `restore`."""
        self._refusing = True
        self.cut()

    def freeze(self):
        """Pass nothing on and close nothing, as a network partition does, until `restore`."""
        self._flowing.clear()

    def restore(self):
        self._refusing = False
        self._flowing.set()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.attempts += 1
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            with self._lock:
                if self._refusing:
                    return
                self._sockets |= {client, server}
            answers = threading.Thread(target=self._pump, args=(server, client), daemon=True)
            answers.start()
            self._pump(client, server)
            answers.join()
            with self._lock:
                self._sockets -= {client, server}

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                self._flowing.wait()
                sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
