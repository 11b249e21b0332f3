"""An ACP session's settings: its config options, and the older models and modes in that form."""

import contextlib
from typing import Any

import msgspec

from midturn.agents.acp.schema import CATEGORIES, Choice, Option
from midturn.core.config import EFFORTS, OPTION, Effort
from midturn.core.errors import InvalidInput
from midturn.process.frames import Json, RpcError
from midturn.process.peer import Peer

# A category is only a hint. Without one, these ids count.
_IDS = {
    "model": ("model",),
    "effort": ("effort", "reasoning_effort", "thought_level"),
    "permission": ("mode",),
}
_LEVELS: dict[str, Effort] = {level: level for level in EFFORTS}
_LEVELS |= {"none": "off", "disabled": "off", "x-high": "xhigh", "extra-high": "xhigh"}
# Each with its field in an answer, its word in the other names, and the id of one entry.
_OLDER = {"model": ("models", "Model", "modelId"), "permission": ("modes", "Mode", "id")}


class Options:
    def __init__(self, peer: Peer, session_id: str, opened: Json) -> None:
        """`opened` is the answer to a new, load or resume."""
        self._peer, self.session_id = peer, session_id
        self.listed: list[Option] = []
        self._older = {
            key: _as_option(key, state, word, id)
            for key, (field, word, id) in _OLDER.items()
            if (state := opened.get(field))
        }
        self.refresh(opened)
        self._initial = {o.id: o.current_value for o in [*self._older.values(), *self.listed]}

    def refresh(self, body: Json | None) -> None:
        """Take in what an answer or an update says. An option of an unknown shape is left out."""
        if body and body.get("configOptions") is not None:
            self.listed = []
            for raw in body["configOptions"]:
                with contextlib.suppress(msgspec.ValidationError):
                    self.listed.append(msgspec.convert(raw, Option))
        if body and "currentModeId" in body and (mode := self.find("permission")):
            mode.current_value = body["currentModeId"]

    def find(self, key: str) -> Option | None:
        """The option behind a config key."""
        if key.startswith(OPTION):
            return self.own().get(key.removeprefix(OPTION))
        selects = [option for option in self.listed if option.type == "select"]
        found = [option for option in selects if option.category == CATEGORIES[key]]
        found += [option for option in selects if option.id.casefold() in _IDS[key]]
        return found[0] if found else self._older.get(key)

    def own(self) -> dict[str, Option]:
        """Those that stand for none of midturn's keys, by id."""
        taken = [self.find(key) for key in CATEGORIES]
        usable = (option for option in self.listed if option.type in ("select", "boolean"))
        return {option.id: option for option in usable if option not in taken}

    def own_values(self) -> dict[str, tuple[str | bool, ...]]:
        return {name: self.values(OPTION + name) for name in self.own()}

    def current(self, key: str) -> Any:
        return option.current_value if (option := self.find(key)) else None

    def initial(self, key: str) -> Any:
        option = self.find(key)
        return self._initial.get(option.id, option.current_value) if option else None

    def values(self, key: str) -> tuple[str | bool, ...]:
        if (option := self.find(key)) is None:
            return ()
        return (True, False) if option.type == "boolean" else tuple(dict(option.choices()))

    def efforts(self) -> dict[Effort, str]:
        """The present model's levels in rising order, each with the agent's word for it."""
        words = {effort_of(value): str(value) for value in self.values("effort")}
        return {level: words[level] for level in EFFORTS if level in words}

    async def set(self, key: str, value: str | bool) -> None:
        """Raises `InvalidInput`, with the choices, unless the agent reads back that value."""
        option, name = self.find(key), self._peer.name
        assert option
        if option.current_value == value:
            return
        choices = [str(each) for each in self.values(key)]
        listing = f"; choices: {', '.join(choices[:30])}"
        params: Json = {"sessionId": self.session_id}
        try:
            if option is self._older.get(key):
                word = _OLDER[key][1].lower()
                await self._peer.request(f"session/set_{word}", params | {f"{word}Id": value})
                option.current_value = value  # these methods have no read-back
            else:
                params |= {"configId": option.id, "value": value}
                params |= {"type": "boolean"} if option.type == "boolean" else {}
                self.refresh(await self._peer.request("session/set_config_option", params))
        except RpcError as error:
            raise InvalidInput(f"{said(error)}{listing}", choices) from None
        if (actual := self.current(key)) != value:
            raise InvalidInput(f"{name} stays on {actual}{listing}", choices)


def effort_of(word: object) -> Effort | None:
    return _LEVELS.get(str(word).casefold().replace("_", "-"))


def said(error: RpcError) -> str:
    """Many agents say only "Internal error", and put the cause into the data."""
    data = error.data
    more = (data.get("details") or data.get("message")) if isinstance(data, dict) else data
    return f"{error}: {more}" if more and str(more) not in str(error) else str(error)


def _as_option(key: str, state: Json, word: str, id: str) -> Option:
    choices = [Choice(row.get("name") or row[id], row[id]) for row in state[f"available{word}s"]]
    return Option(f"${key}", word, "select", state[f"current{word}Id"], options=choices)
