"""A model as an ONNX graph, with its preprocessing. Importing this needs the `onnx` package."""

from fitline.inference.onnx.model import to_onnx

__all__ = ["to_onnx"]
