"""Running ONNX models on a simulated IPU, and sizing them. It needs the extra `onnx`."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ImportError("ipupy.onnx needs the package onnx, which is in ipupy's extra `onnx`: pip install onnx")

from ._backend import Backend
from ._loading import Argument
from ._operator import UnsupportedModelError
from ._session import Session, Speed

__all__ = ["Argument", "Backend", "Session", "Speed", "UnsupportedModelError"]
