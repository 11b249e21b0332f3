"""A prompt cache, so that usage shows whether a request kept the prefix of an earlier one."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from midturn.testing.request import count_tokens
from midturn.testing.script import Usage

canonical = msgspec.json.Encoder(order="sorted").encode


class Piece(Struct, frozen=True):
    """A part of the prompt, in cache order. `stored` says that a cache entry ends with it."""

    value: object
    stored: bool = True
    counted: bool = True  # a setting splits the cache, but takes no tokens


class PromptCache:
    """Remembers prefixes by their hashes, without expiry or a least size."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def use(self, pieces: Iterable[Piece]) -> Usage:
        """Read the longest prefix seen so far, and store the new ones."""
        digest = hashlib.blake2b(digest_size=16)
        total = read = stored = 0
        for piece in pieces:
            encoded = canonical(piece.value)
            digest.update(encoded)
            if not piece.counted:
                continue
            total += count_tokens(encoded)
            prefix = digest.digest()
            if prefix in self._seen:
                read = total
            if piece.stored:
                self._seen.add(prefix)
                stored = total
        read = min(read, stored)
        return Usage(input=total - stored, cache_read=read, cache_write=stored - read)


def prompt_tokens(pieces: Iterable[Piece]) -> int:
    return sum(count_tokens(canonical(piece.value)) for piece in pieces if piece.counted)
