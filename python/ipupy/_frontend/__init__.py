"""What the NumPy and ONNX front ends share. It uses only ipupy's public API.

A front end computes with `Array`s, which follow NumPy's rules and record a graph of `Value`s. `Model` lowers
that.
"""
