"""kuberq's commands as real processes."""

import os
import shlex
import sys
from pathlib import Path

from kuberq._sandbox import Child


class Spawner:
    """`spawn("worker", "-c", "x", env={...})` starts `python -m kuberq worker -c x`.

    `env` adds to the test's environment; a value of None removes a variable.
    """

    def __init__(self, folder: Path):
        self._folder = folder
        self._children: list[Child] = []

    def __call__(self, *args, env=None, cwd=None) -> Child:
        return self.python("-m", "kuberq", *args, env=env, cwd=cwd)

    def python(self, *args, env=None, cwd=None) -> Child:
        """Any other Python program."""
        words = [str(arg) for arg in args]
        # The temporary files of a process that gets killed go with the test's own.
        variables = {**os.environ, "PYTHONUNBUFFERED": "1", "TMPDIR": self._folder, **(env or {})}
        child = Child(
            [sys.executable, *words],
            log=self._folder / f"{len(self._children)}.log",
            env={name: str(value) for name, value in variables.items() if value is not None},
            cwd=cwd,
        )
        child.name = shlex.join(["python", *words])
        self._children.append(child)
        return child

    def outputs(self):
        """A title and the end of the output, for each process."""
        for child in self._children:
            state = "running" if child.running else f"exited with {child.returncode}"
            yield f"{child.name} (pid {child.pid}, {state})", child.tail(200)

    def stop_all(self):
        for child in reversed(self._children):
            child.stop(grace=0)
