"""A picture of a tensor's tile mapping."""

import base64
import math
import os
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from .._native import Graph, Tensor, write_atomically
from . import die
from .markup import text

_MOST_PIXELS = 400
# Tiles with neighbouring numbers get colours that are easy to tell apart. Eleven is prime, so blocks that
# are a power of two apart differ too.
_COLOURS = "4e79a7 f28e2b 59a14f e15759 76b7b2 edc948 b07aa1 ff9da7 9c755f a0cbe8 8cd17d"
_UNMAPPED = "000000"


def _png(colours: NDArray[np.uint8], palette: bytes) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    height, width = colours.shape
    header = struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0)
    # Each row begins with the number of its filter, and zero stands for none.
    rows = zlib.compress(np.pad(colours, ((0, 0), (1, 0))).tobytes())
    chunks = [(b"IHDR", header), (b"PLTE", palette), (b"IDAT", rows), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


def _elements_figure(tiles: NDArray[np.int64]) -> str:
    matrix = tiles.reshape(-1, tiles.shape[-1] if tiles.ndim else 1)
    rows, columns = (np.linspace(0, n, min(n, _MOST_PIXELS), False, dtype=np.intp) for n in matrix.shape)
    sample = matrix[np.ix_(rows, columns)]
    palette = [*_COLOURS.split(), _UNMAPPED]
    colours = np.where(sample < 0, len(palette) - 1, sample % (len(palette) - 1)).astype(np.uint8)
    source = base64.b64encode(_png(colours, bytes.fromhex("".join(palette)))).decode()
    height, width = (max(40, math.ceil(_MOST_PIXELS * n / max(matrix.shape))) for n in matrix.shape)
    style = f"width: {width}px; height: {height}px; image-rendering: pixelated"
    caption = f"{len(matrix):,} by {matrix.shape[1]:,} elements, coloured by tile"
    return (
        '<figure style="display: inline-block; vertical-align: top; margin: 12px 2em 0 0">'
        f'<img alt="{caption}" style="{style}" src="data:image/png;base64,{source}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


class MappingPicture:
    """A picture of where the elements of a tensor lie. Jupyter shows it, and `to_html` saves it.

    The left half is the tensor as a matrix, with its last axis across, and a colour for each tile. Colours
    repeat after eleven tiles, and unmapped elements are black. The right half is the die, on which darker
    tiles hold more elements. `str` gives the caption.
    """

    def __init__(self, graph: Graph, t: Tensor) -> None:
        tiles, target = graph.tiles_of(t), graph.target
        counts = np.bincount(tiles[tiles >= 0], minlength=target.num_tiles)
        self._caption = f"{t!r} is on {np.count_nonzero(counts):,} of {len(counts):,} tiles."
        if unmapped := tiles.size - counts.sum():
            self._caption += f" {unmapped:,} of its elements are unmapped."
        fullest = f"At most {counts.max():,} elements, on tile {counts.argmax()}"
        self._figures = _elements_figure(tiles) if tiles.size else ""
        self._figures += die.figure(counts, target.ipu_version, target.num_ipus, fullest)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Writes the picture as one file that works offline."""
        head = '<!DOCTYPE html><meta charset="utf-8"><title>Tile mapping</title>'
        write_atomically(path, head + self._repr_html_())

    def _repr_html_(self) -> str:
        return f"<div><p>{text(self._caption)}</p>{self._figures}</div>"

    def __repr__(self) -> str:
        return self._caption
