"""Reads scans and pictures with RapidOCR, whose models come in its wheel."""

import io
import math
import os
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from statistics import median
from typing import TYPE_CHECKING, Any, NamedTuple

from reame.errors import RequestError
from reame.files import limits
from reame.files.documents import layout
from reame.files.documents.layout import Run

if TYPE_CHECKING:
    from PIL.Image import Image

PAGE_PIXELS = 2_500_000
"""About 160 dpi on A4, which shows the smallest usual print. Time and memory grow with it."""
_LEAST_SCORE = 0.5
# Text that is upside down scores far lower.
_UPRIGHT_SCORE = 0.85


class Missing(RequestError):
    """The extra is not installed."""


class Recognised(str):
    """Text that OCR found, which is costly to find again."""


class _Found(NamedTuple):
    corners: list[list[float]]
    """Clockwise from the top left."""
    text: str
    score: float


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def require(what: str) -> None:
    if not is_installed():
        raise Missing(
            f"{what} Reading it needs the extra reame[ocr]. In Reame's source: pip install '.[ocr]'"
        )


def pages(data: bytes) -> Iterator[str]:
    require("It is a picture.")
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # Our own limit says more.
    try:
        picture = Image.open(io.BytesIO(data))
    except OSError:
        raise RequestError("The picture is damaged or cut short, and cannot be read.") from None
    with picture:
        # Only a TIFF's frames are pages. Those of others are an animation or a preview.
        limits.check_pages(count := getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1)
        for frame in range(count):
            picture.seek(frame)
            limits.check_pixels(*picture.size)
            picture.draft(None, _reduced(picture))
            yield Recognised(read(ImageOps.exif_transpose(picture)))


def read(picture: "Image") -> str:
    """A page that was scanned sideways or upside down is turned first."""
    picture = _on_paper(picture)
    found = _recognise(picture)
    is_sideways = 2 * sum(_is_tall(each) for each in found) > len(found)
    for turn in (90, 270) if is_sideways else (180,):
        if is_sideways or _score(found) < _UPRIGHT_SCORE:
            turned = _recognise(picture.rotate(turn, expand=True))
            found = turned if is_sideways else max(found, turned, key=_score)
            is_sideways = False
    return layout.text_of(_straightened([each for each in found if each.score >= _LEAST_SCORE]))


def _reduced(picture: "Image") -> tuple[int, int]:
    scale = min(1, math.sqrt(PAGE_PIXELS / math.prod(picture.size)))
    return math.ceil(picture.width * scale), math.ceil(picture.height * scale)


def _on_paper(picture: "Image") -> "Image":
    """In RGB, on white. A narrow strip gets a margin, or the detector would enlarge it many times over."""
    from PIL import Image

    if picture.mode.startswith("I"):  # 16 bits.
        picture = picture.convert("I").point(lambda value: value / 256)
    if picture.mode not in ("L", "RGB"):
        picture = picture.convert("RGBA" if picture.has_transparency_data or picture.mode == "P" else "L")
    picture = picture.resize(_reduced(picture)).convert("RGBA")
    paper = Image.new("RGB", tuple(max(side, max(picture.size) // 8, 64) for side in picture.size), "white")  # type: ignore[arg-type]
    paper.paste(picture, mask=picture)
    return paper


@cache
def _engine() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or ONNX Runtime would report to its makers.
    from rapidocr import RapidOCR

    from reame.host import usable_cores

    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,  # It turns single lines, and sometimes wrongly. We turn the page.
            "Global.text_score": 0.0,
            "Global.max_side_len": 4500,
            "Det.limit_side_len": 64,
            "EngineConfig.onnxruntime.intra_op_num_threads": min(usable_cores(), 4),
        }
    )


def _recognise(picture: "Image") -> list[_Found]:
    result = _engine()(picture)
    if not getattr(result, "txts", None):
        return []
    return [_Found(*each) for each in zip(result.boxes.tolist(), result.txts, result.scores, strict=True)]


def _is_tall(found: _Found) -> bool:
    top_left, top_right, _, bottom_left = found.corners
    return math.dist(top_left, bottom_left) > 1.5 * math.dist(top_left, top_right)


def _score(found: list[_Found]) -> float:
    characters = sum(len(each.text) for each in found)
    return sum(each.score * len(each.text) for each in found) / characters if characters else 1


def _straightened(found: list[_Found]) -> list[Run]:
    """On a page that lay askew, the ends of a row are at different heights."""
    edges = [each.corners[:2] for each in found if len(each.text) > 8]
    slope = median([(y2 - y1) / max(x2 - x1, 1) for (x1, y1), (x2, y2) in edges] or [0])
    runs = []
    for order, each in enumerate(found):
        xs, ys = [x + slope * y for x, y in each.corners], [y - slope * x for x, y in each.corners]
        runs.append(Run(each.text.strip(), min(xs), max(xs), (ys[0] + ys[1]) / 2, (ys[2] + ys[3]) / 2, order))
    return runs
