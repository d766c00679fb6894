"""Which base images a run uses."""

import os
import re

from deploy.standins.build import STANDINS, build_standins
from deploy.standins.commands import ROOT, SLOW, has_image, say, succeeds

# compose.yaml's variable -> its default
OFFICIAL: dict[str, str] = {
    variable: image
    for variable, image in re.findall(r"\$\{(\w+):-(.+?)\}", (ROOT / "compose.yaml").read_text())
    if variable in STANDINS
}


def base_images() -> dict[str, str]:
    """For each of compose.yaml's variables: its value if set, else the official image, else the stand-in."""
    chosen = {variable: os.environ.get(variable) or _at_hand(variable) for variable in OFFICIAL}
    if any(image in STANDINS.values() for image in chosen.values()):
        build_standins()
    return chosen


def _at_hand(variable: str) -> str:
    official, standin = OFFICIAL[variable], STANDINS[variable]
    if has_image(official):
        return official
    if has_image(standin):  # An earlier run found no registry, so do not wait for one again.
        return standin
    say(f"Pulling {official}")
    if succeeds("docker", "pull", official, timeout=SLOW):
        return official
    say(f"Cannot pull {official}; using a stand-in")
    return standin
