"""The record of a run, kept outside Redis: one append-only file of JSON lines for each process.

Times are `time.monotonic()`, which all processes of a machine share.
"""

import json
import os
from pathlib import Path
from time import monotonic
from typing import Any

Entry = dict[str, Any]


class Journal:
    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / f"{os.getpid()}.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)

    def write(self, event: str, **fields: object) -> None:
        """One system call, so threads do not mix their lines and a kill loses nothing written."""
        os.write(self._file, json.dumps({"event": event, "at": monotonic(), **fields}).encode() + b"\n")

    def close(self) -> None:
        os.close(self._file)


def read(folder: Path) -> list[Entry]:
    """Every whole line so far, oldest first."""
    lines = (line for file in folder.glob("*.jsonl") for line in file.read_bytes().split(b"\n")[:-1])
    return sorted(map(json.loads, lines), key=lambda entry: entry["at"])
