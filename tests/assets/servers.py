"""Servers on loopback, for as long as a block lasts."""

import signal
import socket
import subprocess
import time
from contextlib import contextmanager


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.5)
    return found


@contextmanager
def serving(command, port, log, stop=signal.SIGTERM, **arguments):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent, **arguments)
    try:
        wait_for(lambda: answers(port) or process.poll() is not None, seconds=600)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.send_signal(stop)
        process.wait(timeout=120)
