"""Server-sent events, from bytes that may be split anywhere."""

from codecs import BOM_UTF8

MAX_EVENT = 32 << 20
MAX_STRAY = 64 << 10
_OTHER_FIELDS = (b"event:", b":", b"id:", b"retry:")


class EventTooLarge(ValueError):
    pass


class EventParser:
    """Gives the `data` of each event. Every model API repeats the event's name in there."""

    def __init__(self, limit: int = MAX_EVENT) -> None:
        self._limit = limit
        self._line = bytearray()  # the line that has not ended yet
        self._data: bytearray | None = None
        self._after_cr = False
        self.stray = bytearray()  # the lines that belong to no event, such as an error in bare JSON

    def feed(self, chunk: bytes) -> list[bytearray]:
        if not chunk:
            return []
        if self._after_cr and chunk.startswith(b"\n"):
            chunk = chunk[1:]
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = lines.pop() if chunk and chunk[-1] not in b"\r\n" else b""
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest

        events, data = [], self._data
        for line in lines:
            if not line:
                if data:
                    self._check(len(data))
                    events.append(data)
                data = None
            elif line.startswith((b"data:", BOM_UTF8 + b"data:")):
                value = line.partition(b":")[2].removeprefix(b" ")
                if data is None:
                    data = bytearray(value)
                else:
                    data += b"\n" + value
            elif not line.startswith(_OTHER_FIELDS) and len(self.stray) < MAX_STRAY:
                self.stray += line[:MAX_STRAY] + b"\n"
        self._data = data
        self._check(len(self._line) + len(data or b""))
        return events

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise EventTooLarge(f"an event is over the limit of {self._limit:,} bytes")
