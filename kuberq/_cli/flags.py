"""Turns settings into a command's flags."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from kuberq._config.settings import SETTINGS, resolve_settings, variable_for

_SHORT = {"controller": ["-c"], "namespace": ["-n"]}
_Command = Callable[..., Any]


def with_settings(*names: str) -> Callable[[_Command], _Command]:
    """Give a command these flags (`set` among them, if named) and `--config`, and pass it `settings`."""

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def call(**arguments: Any) -> Any:
            flags = {name: arguments.pop(name.replace("-", "_")) for name in (*names, "config")}
            return command(settings=resolve_settings(flags, os.environ), **arguments)

        flagged: _Command = call
        for name in reversed((*names, "config")):
            flagged = _option(name)(flagged)
        return flagged

    return decorate


def _option(name: str) -> Callable[[_Command], _Command]:
    details: dict[str, Any]
    if name == "config":
        details = {"metavar": "FILE.yaml", "help": "A file whose keys are these flags' names."}
    elif name == "set":
        details = {
            "metavar": "CONTROLLER.OPTION=VALUE",
            "help": "Set an option. Repeatable.",
            "multiple": True,
        }
    else:
        setting = SETTINGS[name]
        details = {"metavar": setting.metadata["metavar"], "help": setting.metadata["help"]}
        if setting.type is bool:
            details |= {"is_flag": True, "default": None}
        details["multiple"] = setting.default == ()
    details["help"] += f" [{variable_for(name)}]"
    return click.option(*_SHORT.get(name, []), f"--{name}", **details)
