"""Pillow's images, with the pixels that src/data/picture_codec.cc gives their files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pippin import _core

_WHITE = 255


def is_picture(value: object) -> bool:
    return hasattr(value, "getbands")  # Pillow need not be installed.


def _deep_gray_as_rgb(image: Any) -> NDArray[np.uint8]:
    """Pillow's own conversion would clip 16 bits to 8."""
    levels = np.asarray(image)
    gray = (levels >> 8).astype(np.uint8)
    if "transparency" in image.info:
        gray[levels == image.info["transparency"]] = _WHITE
    return np.stack([gray] * 3, axis=-1)


def _on_white(image: Any) -> NDArray[np.uint8]:
    rgba = np.asarray(image.convert("RGBA")).astype(np.uint16)
    colour, alpha = rgba[..., :3], rgba[..., 3:]
    return ((colour * alpha + _WHITE * (255 - alpha)) // 255).astype(np.uint8)


def rgb_pixels(name: str, image: Any) -> NDArray[np.uint8]:
    """Upright, as [1, 3, height, width], with white behind whatever is transparent."""
    from PIL import ImageOps

    # Older versions of Pillow open a 16-bit PNG with 32 bits.
    is_deep = image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PNG")
    if image.mode in ("I", "F") and not is_deep:
        raise _core.UnsupportedError(
            f"input '{name}': a picture of mode {image.mode} does not tell which value is white; "
            "give it 8 or 16 bits, or give an array"
        )
    upright = ImageOps.exif_transpose(image)
    if is_deep:
        rgb = _deep_gray_as_rgb(upright)
    elif "transparency" in upright.info or upright.mode in ("RGBA", "RGBa", "LA", "PA", "P"):
        rgb = _on_white(upright)
    else:
        rgb = np.asarray(upright.convert("RGB"))
    return rgb.transpose(2, 0, 1)[None]
