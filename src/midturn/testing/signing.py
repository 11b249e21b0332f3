"""Signatures for thinking, which only the server that made them accepts."""

import base64
import hmac
import secrets
from typing import Literal

Binding = Literal["content", "model", "prefix", "predecessor"]

_BINDINGS: tuple[Binding, ...] = ("content", "model", "prefix", "predecessor")
_SIZE = 12


class Signer:
    """Signs with one HMAC for each binding, so that a check can tell which of them broke."""

    def __init__(self) -> None:
        self.rotate()

    def rotate(self) -> None:
        self._secret = secrets.token_bytes(32)

    def sign(self, content: str, model: str, prefix: str = "", predecessor: str = "") -> str:
        nonce = secrets.token_bytes(_SIZE)
        macs = (self._mac(nonce, value) for value in (content, model, prefix, predecessor))
        return base64.b64encode(nonce + b"".join(macs)).decode()

    def broken(self, signature: str, **values: str) -> Binding | None:
        """The first of the given bindings that the signature does not hold for."""
        try:
            # Google's SDK sends signatures back in the URL-safe alphabet.
            signed = base64.b64decode(signature.replace("-", "+").replace("_", "/"))
        except ValueError:
            return "content"
        if len(signed) != _SIZE * (len(_BINDINGS) + 1):
            return "content"
        for place, binding in enumerate(_BINDINGS, start=1):
            mac = signed[place * _SIZE :][:_SIZE]
            if binding in values and mac != self._mac(signed[:_SIZE], values[binding]):
                return binding
        return None

    def _mac(self, nonce: bytes, value: str) -> bytes:
        return hmac.digest(self._secret, nonce + value.encode(), "sha256")[:_SIZE]
