"""Reading, writing and resizing RGB pictures."""

import warnings
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from simreal_ros import files
from simreal_ros.errors import InputError

Image: TypeAlias = NDArray[np.uint8]
Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
MAX_PIXELS = 50_000_000


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def same_shape(first: Size, second: Size) -> bool:
    """Whether two sizes have the same aspect ratio, within 1%."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.01


def read_image(path: Path) -> Image:
    """Read a picture as RGB. Pillow, unlike OpenCV, gives its size before decoding it."""
    too_large = InputError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)
            with PIL.Image.open(path, formats=("PNG", "JPEG", "BMP", "TIFF", "WEBP")) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise too_large
                if picture.mode.startswith("I"):  # 16-bit grey, which convert() would clip.
                    return np.dstack([(np.asarray(picture) >> 8).astype(np.uint8)] * 3)
                return np.array((PIL.ImageOps.exif_transpose(picture) or picture).convert("RGB"))
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause}. Check the path.") from None
        raise InputError(f"{path} is not a whole picture. Save it as a PNG or a JPEG.") from None


def encode_image(rgb: Image, suffix: str = ".jpg") -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix in (".jpg", ".jpeg") else []
    return cv2.imencode(suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def write_image(path: Path, rgb: Image) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"Cannot tell a picture format from the name {path}. End it in .png or .jpg.")
    with files.replacing(path) as scratch:
        scratch.write_bytes(encode_image(rgb, path.suffix.lower()))


def warp(image: Image, maps: tuple[NDArray, NDArray]) -> Image:
    """The picture's colours at the x and y of ``maps``; beyond its edge, those of the edge."""
    return np.asarray(cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def grey_for_markers(rgb: Image) -> tuple[Image, int]:
    """The picture in grey, and its zoom. At 640x480 a marker has too few pixels a cell for the detector."""
    grey, zoom = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 2 if rgb.shape[0] < 900 else 1
    return np.asarray(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)), zoom


def central_crop(size: Size, wanted: Size) -> tuple[int, int, int, int]:
    """Left, top, width and height of the largest central part of ``size`` with the shape of ``wanted``."""
    scale = min(size[0] / wanted[0], size[1] / wanted[1])
    width, height = max(1, round(wanted[0] * scale)), max(1, round(wanted[1] * scale))
    return (size[0] - width) // 2, (size[1] - height) // 2, width, height


def fit_image(image: Image, size: Size) -> Image:
    """Scale to ``size``, cropping rather than stretching, as a rendered view of that size would be."""
    if size_of(image) == tuple(size):
        return image
    left, top, width, height = central_crop(size_of(image), size)
    method = cv2.INTER_AREA if width > size[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image[top : top + height, left : left + width], size, interpolation=method))
