"""An object in a process of its own, with its own environment and peak memory.

A child's peak memory starts at its parent's, so only workers import PyTorch or Transformers.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from tempfile import TemporaryFile
from typing import Any


class Worker:
    def __init__(self, title: str, variables: dict[str, str], factory: str, *arguments: object):
        """Calls `factory`, written module:name, and keeps its result for `call`."""
        self.title = title
        self.log = TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )
        self.call(factory, *arguments)

    def call(self, method: str, *arguments: object) -> Any:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        try:
            pickle.dump((method, arguments), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (BrokenPipeError, EOFError):
            status = self.process.wait()
            self.log.seek(0)
            sys.exit(f"{self.log.read()}\nbench: {self.title} ended with status {status}.")

    def close(self) -> None:
        self.process.kill()  # PyTorch takes seconds to leave by itself
        self.process.wait()
        self.log.close()


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints goes to the log
    factory, arguments = pickle.load(sys.stdin.buffer)
    target, reply = pkgutil.resolve_name(factory)(*arguments), None
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        method, arguments = pickle.load(sys.stdin.buffer)
        reply = getattr(target, method)(*arguments)


if __name__ == "__main__":
    serve()
