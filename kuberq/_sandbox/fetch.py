"""Installs one conda-forge package, with no conda on the machine. Slow to import, so imported on use."""

import asyncio
import itertools
import shutil
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rattler import Gateway, Subdir, VirtualPackage, install, solve
from rattler.exceptions import SolverError
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from kuberq._usage import UsageError


def fetch(program: str, spec: str, prefix: Path) -> None:
    """Install the package that `spec` names at `prefix`. The caller holds the prefix's lock."""
    downloads = prefix.with_name(f"{prefix.name}.downloads")
    console = Console(stderr=True, highlight=False)
    console.print(f"Fetching {program} from conda-forge, once, into {prefix}", markup=False, soft_wrap=True)
    columns = TextColumn(program), BarColumn(), DownloadColumn()
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            _run(_install(spec, prefix, downloads, _Bar(progress)))
    except SolverError as error:
        raise UsageError(
            f"conda-forge has no {program} ({spec}) that runs on this {Subdir.current()} machine; "
            f"put {program} on PATH or in the folder that KUBEBUILDER_ASSETS names"
        ) from error
    except Exception as error:  # rattler's errors share no base class
        raise UsageError(
            f"cannot fetch {program} from conda-forge ({' '.join(str(error).split())}); "
            f"check the network and HTTPS_PROXY, or put {program} on PATH"
        ) from error
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def _run(work: Coroutine[Any, Any, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # An async test or a notebook: this thread's loop is taken.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


async def _install(spec: str, prefix: Path, downloads: Path, bar: "_Bar") -> None:
    records = await solve(
        ["conda-forge"],
        [spec],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    bar.expect(sum(record.size or 0 for record in records))
    reporter: Any = bar  # rattler calls whichever of its protocol's methods a reporter has.
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False, reporter=reporter)


class _Bar:
    """One bar for all of a package's downloads."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("", total=None)
        self._ids = itertools.count()
        self._received: dict[int, int] = {}

    def expect(self, size: int) -> None:
        self._progress.update(self._task, total=size)

    def on_download_start(self, cache_entry: int) -> int:
        return next(self._ids)

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._progress.advance(self._task, progress - self._received.get(download_idx, 0))
        self._received[download_idx] = progress
