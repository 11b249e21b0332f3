"""The secret that opens the HTTP API."""

import os
from contextlib import suppress

from midturn.core.errors import InvalidInput
from midturn.settings.files import write_private
from midturn.settings.home import Home, private_folder


def read_token(home: Home) -> str:
    """The user's token, which is made on first use."""
    try:
        if not home.token.exists():
            private_folder(home.data)
            with suppress(FileExistsError):  # another process was first
                write_private(home.token, os.urandom(32).hex().encode(), replace=False)
        if home.token.stat().st_mode & 0o077:
            home.token.chmod(0o600)
        token = home.token.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise InvalidInput(f"{home.token}: {error.strerror or error}") from error
    if not (token and token.isascii() and token.isprintable()):
        raise InvalidInput(f"{home.token} must hold one line of ASCII; delete it for a new token")
    return token
