"""A network between one controller and an agent, which loses, delays and damages messages."""

import queue
import threading

import zmq

from rigs.remote.wire import unpack


class Relay:
    """`rule(message, data)` returns the bytes to pass on, or None."""

    def __init__(self, agent_address):
        self.rule = lambda message, data: data
        self.to_agent = queue.SimpleQueue()
        self._zmq = zmq.Context()
        self._front, self._back = self._zmq.socket(zmq.ROUTER), self._zmq.socket(zmq.DEALER)
        self.address = f"tcp://127.0.0.1:{self._front.bind_to_random_port('tcp://127.0.0.1')}"
        self._back.connect(agent_address)
        self._running = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._running = False
        self._thread.join()
        self._zmq.destroy(linger=0)

    def _run(self):
        controller = b""
        while self._running:
            for socket in zmq.select([self._front, self._back], [], [], 0.02)[0]:
                *peer, data = socket.recv_multipart()
                controller = peer[0] if peer else controller
                if data := self.rule(unpack([data])[0], data):
                    self._back.send(data) if peer else self._front.send_multipart(
                        [controller, data]
                    )
            while not self.to_agent.empty():
                self._back.send(self.to_agent.get())
