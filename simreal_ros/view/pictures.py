"""Pictures as the viewer keeps them."""

from simreal_ros.vision.images import Image, encode_image, fit_image, size_of

LONGEST_EDGE = 640


def as_jpeg(image: Image) -> bytes:
    width, height = size_of(image)
    scale = min(1, LONGEST_EDGE / max(width, height))
    return encode_image(fit_image(image, (max(1, round(width * scale)), max(1, round(height * scale)))))
