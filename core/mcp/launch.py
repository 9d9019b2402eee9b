"""Works out how to start a stdio server, so that it finds what it needs and keeps its data in its own folder."""

import io
import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dotenv import dotenv_values

from ...config.load import Config, ConfigError, read_text
from ...config.mcp import McpServer
from ...config.network import NetworkError
from ..contracts.tools import ToolError
from .relocation import CONTAINER_ENGINES, Launch, moved
from .variables import filled

DATA = "SAYSO_MCP_DATA"
"""The variable that names a server's data folder, both in its settings and in its environment."""

_INSTALLED = {
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "UV_TOOL_DIR": ".local/share/uv/tools",
    "UV_CREDENTIALS_DIR": ".local/share/uv/credentials",
    "MISE_DATA_DIR": ".local/share/mise",
    "MISE_STATE_DIR": ".local/state/mise",
    "PIPX_HOME": ".local/share/pipx",
    "PNPM_HOME": ".local/share/pnpm",
}
"""Where launchers keep what they install. They would follow the XDG variables, and install it all for each instance."""


def plan_launch(settings: McpServer, config: Config, data: Path) -> Launch:
    """It blocks. Raises `ToolError` if a variable, the working folder or the program is missing."""
    values = {**config.env, DATA: str(data)}
    env = variables_in_file(settings, config) | {name: filled(value, values) for name, value in settings.env.items()}
    start = _filled_path(settings.cwd, config.home, values) if settings.cwd else _daemons_folder(config)
    if start != data and not start.is_dir():
        raise ToolError(f"its cwd, {start}, is not a folder")
    search_path = env.get("PATH", os.environ.get("PATH", os.defpath))
    program, *args = _words(settings, values, start, search_path)
    found = _find(program, start, search_path)
    if not found:
        raise ToolError(f"its command, {program}, is not installed or can't be run")

    if settings.shared:
        return Launch([found, *args], {DATA: str(data), **_with_way_out(env, config)}, start)
    launch = Launch([found, *args], env, start)
    if not settings.cwd:
        launch = moved(launch, data)
    own = _data_variables(data, launch.program, env.get("HOME") or config.env.get("HOME") or str(Path.home()))
    return replace(launch, env={**own, **_with_way_out(launch.env, config)})


def _with_way_out(env: Mapping[str, str], config: Config) -> dict[str, str]:
    """Behind a proxy, a launcher such as npx can't even fetch the server without it.

    A proxy's password is a secret like any other, so a server has it only if its own `env` asks.
    """
    try:
        return config.network.for_program(env, may_have_password=False)
    except NetworkError as error:
        raise ToolError(str(error)) from None


def _daemons_folder(config: Config) -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:  # It has been removed since the daemon started.
        return config.home


def variables_in_file(settings: McpServer, config: Config) -> dict[str, str]:
    """Those in the server's `env_file`. It blocks. Raises `ToolError`."""
    if settings.env_file is None:
        return {}
    path = _filled_path(settings.env_file, config.home, config.env)
    if not path.is_file():
        raise ToolError(f"its env_file, {path}, is not a file")
    try:
        found = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    except ConfigError as error:
        raise ToolError(str(error)) from None
    return {name: value for name, value in found.items() if value is not None}


def _filled_path(path: Path, home: Path, values: Mapping[str, str]) -> Path:
    """A path that begins with a variable looked relative when the config was read, and was put under the home."""
    as_written = path.relative_to(home) if path.is_relative_to(home) else path
    return home / filled(str(as_written), values)


def _words(settings: McpServer, values: Mapping[str, str], start: Path, search_path: str) -> list[str]:
    """The program and its arguments. A command with spaces is split, unless a program has that very name."""
    words = [filled(settings.command, values)]
    if not _find(words[0], start, search_path):
        try:
            words = [filled(word, values) for word in shlex.split(settings.command)]
        except ValueError as error:
            raise ToolError(f"its command can't be read: {error}") from None
    words += [filled(argument, values) for argument in settings.args]
    is_for_windows = len(words) > 2 and words[0] in ("cmd", "cmd.exe") and words[1].lower() == "/c"
    return words[2:] if is_for_windows else words


def _find(program: str, start: Path, search_path: str) -> str | None:
    program = os.path.expanduser(program)
    found = shutil.which(start / program if "/" in program else program, path=search_path)
    return os.path.abspath(found) if found else None


def _data_variables(data: Path, program: str, home: str) -> dict[str, str]:
    """`HOME`, and with it the folders of settings and caches, stay the user's own: logins and packages are there."""
    variables = {
        DATA: str(data),
        "MEMORY_FILE_PATH": str(data / "memory.jsonl"),  # Else the reference memory server writes beside its own code.
    }
    if program in CONTAINER_ENGINES:  # These may keep their images under `XDG_DATA_HOME`.
        return variables
    variables |= {"XDG_DATA_HOME": str(data / ".local/share"), "XDG_STATE_HOME": str(data / ".local/state")}
    return variables | {name: os.path.join(home, folder) for name, folder in _INSTALLED.items()}
