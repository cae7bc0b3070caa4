"""`reame arca`: starts a Valkey or Redis that is set up to be a fleet's memory."""

import os
import secrets
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from reame.cli import terminal
from reame.config.home import home, private_directory
from reame.errors import ConfigError

_SERVERS = ("valkey-server", "redis-server")
_FEWEST_MB = 16


def arca(
    *,
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The port, on 127.0.0.1.")] = 6379,
    memory_mb: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=_FEWEST_MB, help="The most it holds. Default: a quarter of what is free."
        ),
    ] = None,
    password: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            envvar="REAME_ARCA_PASSWORD",
            help="What clients must give. Default: a random one.",
        ),
    ] = None,
) -> None:
    """Start an installed valkey-server or redis-server, as the memory that several Reames share."""
    from reame.config.private_files import write_private
    from reame.host.ram import MIB, Ram

    if not (server := next(filter(None, map(shutil.which, _SERVERS)), None)):
        raise ConfigError(
            "Neither valkey-server nor redis-server is on the PATH. Install one: "
            "'apt install redis-server', 'dnf install valkey' or 'brew install valkey'."
        )
    folder = private_directory(home() / "arca")
    memory_mb = memory_mb or max(_FEWEST_MB, Ram.find().free // 4 // MIB)
    password_file = folder / "password"
    directives = {
        "requirepass": _quoted(password or _own_password(password_file)),
        "bind": "127.0.0.1",
        "port": port,
        "maxmemory": f"{memory_mb}mb",
        "maxmemory-policy": "volatile-lru",  # All of Reame's entries expire, but for the log of erasures.
        "dir": _quoted(str(folder)),
        "dbfilename": f"store-{port}.rdb",
        "save": "300 1",
        "rdbcompression": "no",  # Blocks are compressed already.
        "stop-writes-on-bgsave-error": "no",
        "loglevel": "warning",
    }
    # In a file, since anyone may read a process's arguments.
    config = folder / f"store-{port}.conf"
    write_private(config, "".join(f"{name} {value}\n" for name, value in directives.items()).encode())
    shown = "PASSWORD" if password else f"$(cat {shlex.quote(str(password_file))})"  # Logs get shared.
    terminal.note(
        f"Starting {server} with {memory_mb} MiB, saved in {folder}. Give each node:\n"
        f'export REAME_ARCA="redis://:{shown}@127.0.0.1:{port}"'
    )
    os.umask(0o077)
    os.execv(server, [server, str(config)])


def _own_password(path: Path) -> str:
    """It is made once, so that nodes need not be told again after a restart."""
    from reame.config.private_files import replace_durably

    if not (path.exists() and path.read_text().strip()):
        replace_durably(path, secrets.token_hex(24).encode())
    return path.read_text().strip()


def _quoted(text: str) -> str:
    return '"' + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + '"'
