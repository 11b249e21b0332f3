"""What goes into the rendering of a request, and what comes out."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from midturn.core.config import Effort
from midturn.core.context import is_config_note
from midturn.core.messages import Message
from midturn.core.resources import StreamOptions, ToolSpec
from midturn.providers.apis.wire import Request

Names = Collection[str] | None  # None: all the tools


class Conversation(Struct, frozen=True, kw_only=True):
    """What a model is asked to continue."""

    system: str = ""
    messages: Sequence[Message]  # if this is the same object as last time, it has only grown
    tools: Mapping[str, ToolSpec] = {}
    active: Names = None
    initial: Names = None  # the tools that were active before the first config note
    effort: Effort | None = None
    options: StreamOptions = StreamOptions()
    cache_key: str | None = None
    unsigned: bool = False  # leave out all signatures so far, in this request and in later ones

    def select(self, names: Names) -> tuple[str, ...]:
        """Those of `names` that are tools, in the tools' order."""
        return tuple(name for name in self.tools if names is None or name in names)


class Rendered(Struct, frozen=True):
    request: Request
    prefix: str | None  # to be stored with the reply
    signed: int  # replies that are sent with their signatures
    newly_stale: bool  # signatures are left out for a change that no reply has followed yet


def noted_tools(message: Message, otherwise: Names) -> Names:
    """The active tools, if `message` is a note that they changed."""
    details = getattr(message, "details", None) if is_config_note(message) else None
    return details.get("tools", otherwise) if details else otherwise
