"""Running docker and other programs."""

import shlex
import subprocess
import sys
from pathlib import Path

from kuberq._usage import UsageError

ROOT = Path(__file__).resolve().parents[2]
SLOW = 1800  # Seconds to allow a build or a download.


class CommandError(UsageError):
    """A program failed. The message ends with the tail of its output."""


def run(*command: str | Path, timeout: float = 300) -> str:
    """The command's standard output."""
    typed = shlex.join(map(str, command))
    try:
        done = subprocess.run(command, timeout=timeout, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError:
        raise CommandError(f"{command[0]} is not on PATH; install it") from None
    except subprocess.TimeoutExpired:
        raise CommandError(f"`{typed}` did not end in {timeout:g} s") from None
    if done.returncode != 0:
        tail = [*done.stdout.splitlines()[-15:], *done.stderr.splitlines()[-15:]]
        raise CommandError("\n".join([f"`{typed}` exited with {done.returncode}:", *tail]))
    return done.stdout


def succeeds(*command: str | Path, timeout: float = 300) -> bool:
    try:
        run(*command, timeout=timeout)
    except CommandError:
        return False
    return True


def has_image(name: str) -> bool:
    return succeeds("docker", "image", "inspect", name)


def require_engine() -> None:
    if not succeeds("docker", "info", timeout=60):
        raise UsageError("no Docker engine answers `docker info`; install Docker, or start it")


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
