"""`make load`."""

import json
import math
import signal
import sys
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks.load import report
from benchmarks.load.measure import Load, measure
from benchmarks.load.processes import Processes
from benchmarks.load.stack import Stack
from deploy.standins.commands import say
from kuberq._usage import UsageError


@click.command(context_settings={"show_default": True})
@click.option("--objects", type=click.IntRange(10, 100_000), default=800, help="Widgets, and so the backlog.")
@click.option("--rate", type=click.FloatRange(0.1, 2000), default=20, help="Steady changes a second.")
@click.option("--seconds", type=click.FloatRange(1, 600), default=10, help="How long the steady changes last.")
@click.option("--sync-ms", type=click.IntRange(0, 60_000), default=100, help="How long each sync waits.")
@click.option("--concurrency", type=click.IntRange(1, 256), default=4, help="Syncs at a time in each worker.")
@click.option("--workers", type=click.IntRange(1, 32), multiple=True, default=[1, 2, 4], help="Repeat for each round.")
@click.option("--live-reads", is_flag=True, help="Read each Widget from the API server, not from the cache.")
@click.option("--no-docker", is_flag=True, help="Run the roles as processes on a sandbox.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/load")
def main(
    objects: int,
    rate: float,
    seconds: float,
    sync_ms: int,
    concurrency: int,
    workers: list[int],
    live_reads: bool,
    no_docker: bool,
    out: Path,
) -> None:
    """Load-test a private copy of the Compose stack. Exits with 1 if a sync was lost or overlapped."""
    if math.isnan(rate * seconds):  # which passes any range
        raise click.UsageError("--rate and --seconds must be numbers")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Remove the containers then too.
    load = Load(objects, rate, seconds, sync_ms / 1000, concurrency, live_reads)
    rounds = []
    try:
        out.mkdir(parents=True, exist_ok=True)
        with (Processes if no_docker else Stack)(concurrency=concurrency, live_reads=live_reads) as stack:
            for count in sorted(set(workers)):
                say(f"Measuring with worker={count}")
                rounds.append(measure(stack, load, count))
            platform = stack.describe()
    except (UsageError, OSError) as error:
        raise click.ClickException(str(error)) from error

    table = report.markdown(load, rounds, platform)
    click.echo(table)
    (out / "report.md").write_text(table)
    results = {"load": asdict(load), "rounds": [asdict(measured) for measured in rounds]}
    (out / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    report.plot(load, rounds, out / "throughput.png")
    say(f"Wrote report.md, results.json and throughput.png to {out}")
    sys.exit(any(measured.lost or measured.overlapping for measured in rounds))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.load")
