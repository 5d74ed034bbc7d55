"""PyTorch's modules and programs, and the Hub's models, as ONNX that was checked against PyTorch.

`sources` is the way in. It, `export`, `engine`, `sizes`, `hub` and `cache` load without torch, so
that a cached export costs no import of it.
"""
