"""Puts off reading the system's certificates until a connection needs them."""

import ssl
from functools import partial
from typing import Any

_read_now = ssl.SSLContext.set_default_verify_paths
_WAYS_TO_CONNECT = ("wrap_bio", "wrap_socket")


def read_certificates_on_first_use() -> None:
    """Importing aiohttp reads them twice, which is a sixth of a short run.

    This changes `ssl` for the whole process, so it is for the command line and not the library.
    A context that somehow missed them would trust nobody.
    """
    ssl.SSLContext.set_default_verify_paths = _read_later  # type: ignore[method-assign,assignment]


def _read_later(context: ssl.SSLContext) -> None:
    def connect(way: str, *arguments: Any, **options: Any) -> Any:
        _read_now(context)
        for each in _WAYS_TO_CONNECT:
            vars(context).pop(each, None)
        return getattr(context, way)(*arguments, **options)

    vars(context).update({way: partial(connect, way) for way in _WAYS_TO_CONNECT})
