"""`midturn serve`."""

import asyncio
import ipaddress
import resource
from contextlib import suppress
from typing import Any

import click

from midturn.cli.display.output import say
from midturn.cli.running import run_async, store_option
from midturn.core.errors import InvalidInput
from midturn.runtime.limits import IDLE_SECONDS, MAX_PROCESSES, MAX_SESSIONS
from midturn.runtime.open import open_runtime

PORT = 7420
OPEN_FILES = 65_536
POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", help="The interface to listen on.")
@click.option("--allow-remote", is_flag=True, help="Let --host be other than loopback.")
@click.option("--advertise", metavar="URL", help="Where other nodes reach this one.")
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="NAME",
    multiple=True,
    help="Another name that clients use, such as a load balancer's.",
)
@store_option
@click.option("--max-sessions", type=POSITIVE, default=MAX_SESSIONS, help="Sessions in memory.")
@click.option("--max-processes", type=POSITIVE, default=MAX_PROCESSES, help="Live outside agents.")
@click.option(
    "--idle-seconds",
    type=click.FloatRange(min=0.01),
    default=IDLE_SECONDS,
    help="How long an idle session stays in memory.",
)
@click.option("--log-requests", is_flag=True, help="Log every request, not only those that fail.")
def serve(
    allow_remote: bool,
    store: str | None,
    max_sessions: int,
    max_processes: int,
    log_requests: bool,
    **listening: Any,
) -> None:
    """Serve the HTTP API and the web page until SIGINT or SIGTERM."""
    _check_interface(listening["host"], allow_remote, listening["advertise"])
    _allow_many_connections()

    async def work() -> None:
        from midturn.runtime.daemon import Daemon
        from midturn.server.logs import log_to_stderr

        log_to_stderr(every_request=log_requests)
        limits: dict[str, Any] = {"max_sessions": max_sessions, "max_processes": max_processes}
        async with open_runtime(store=store, **limits) as runtime:
            daemon = Daemon(runtime, **listening)
            await daemon.start()
            with suppress(asyncio.CancelledError):  # a signal is how a daemon is meant to end
                say(f"Listening on {daemon.url}", f"The token is in {runtime.home.token}")
                say(f"Open the web page at {daemon.sign_in_link}")
                await asyncio.Event().wait()

    run_async(work())


def _check_interface(host: str, allow_remote: bool, advertise: str | None) -> None:
    try:
        address = ipaddress.ip_address(host or "0.0.0.0")
        loopback, everywhere = address.is_loopback, address.is_unspecified
    except ValueError:
        loopback, everywhere = host.lower() == "localhost", False
    if not (loopback or allow_remote):
        raise InvalidInput(
            f"--host {host[:80]} lets other machines in, and the token travels in plain HTTP; "
            "add --allow-remote if you mean that"
        )
    if everywhere and not advertise:
        raise InvalidInput(
            "on every interface, --advertise URL must say where this node is reached"
        )


def _allow_many_connections() -> None:
    """The usual limit of 1,024 files is reached at 500 watched turns."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        with suppress(ValueError, OSError):
            wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
