"""What midturn says itself, as lines for `say` and `note`."""

from midturn.cli.display.output import columns
from midturn.cli.display.text import Style, paint, wrap
from midturn.core.events import ConfigChanged, Event
from midturn.core.wording import remark_on


def remark(label: str, text: str, style: Style = "yellow", *, width: int = 0) -> list[str]:
    """`label: text`, wrapped under itself."""
    first, *rest = wrap(text, (width or columns()) - len(label) - 2)
    indent = " " * (len(label) + 2)
    return [f"{paint(f'{label}:', style)} {first}", *(indent + line for line in rest)]


def news(event: Event, width: int = 0) -> list[str]:
    """The remark on `event`, if there is one."""
    style: Style = "magenta" if isinstance(event, ConfigChanged) else "yellow"
    return remark(told.label, told.text, style, width=width) if (told := remark_on(event)) else []
