"""Images in a form that every model API takes."""

import base64
import io
import re
from typing import BinaryIO

from midturn.core.messages import Content, Image, Text
from midturn.tools.base import ToolError

MAX_SIDE = 2000  # pixels
MAX_BYTES = 3_500_000  # under 4.5 MiB in base64
MAX_SOURCE_PIXELS = 80_000_000

SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL
)
_READ = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_SENT = ("PNG", "JPEG", "WEBP")


def prepared(file: BinaryIO) -> Content:
    """Decode the whole image, since an API refuses every request that holds a broken one."""
    from PIL import Image as Pillow
    from PIL import ImageOps, UnidentifiedImageError

    try:
        source = Pillow.open(file, formats=_READ)
        width, height = source.size
        if width * height > MAX_SOURCE_PIXELS:
            raise ValueError(f"{width}x{height} is more than {MAX_SOURCE_PIXELS:,} pixels")
        source.load()
        picture = ImageOps.exif_transpose(source)
    except Exception as error:  # each of Pillow's decoders fails in its own way
        why = "damaged" if isinstance(error, UnidentifiedImageError) else error
        raise ToolError(f"This is not an image that can be shown: {why}") from None

    file.seek(0)
    data, kind, side = file.read(MAX_BYTES + 1), source.format or "", MAX_SIDE
    fits = kind in _SENT and max(width, height) <= side and not getattr(source, "is_animated", 0)
    while not fits or len(data) > MAX_BYTES:
        kind = "JPEG" if kind == "JPEG" or fits else "PNG"
        picture = picture.convert("RGBA" if kind == "PNG" else "RGB")
        picture.thumbnail((side, side))
        picture.save(encoded := io.BytesIO(), kind, quality=85, compress_level=3)
        data, fits = encoded.getvalue(), True
        side = side * 3 // 4 if kind == "JPEG" else side

    note = f"An image of {width}x{height} pixels"
    if picture.size != (width, height):
        note += f", shown at {picture.width}x{picture.height}"
    return Text(f"{note}."), Image(base64.b64encode(data).decode(), f"image/{kind.lower()}")
