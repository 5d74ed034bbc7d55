"""Writes a model that tells how much of a low and of a high tone a second of sound holds."""

import sys

import numpy as np
import onnx
import onnx.parser

RATE, WINDOW = 16000, 400
PITCHES = (440, 2000)

GRAPH = f"""
<ir_version: 8, opset_import: ["" : 17]>
tones (float[1, 1, {RATE}] waveform) => (float[1, {len(PITCHES)}] levels) {{
  filtered = Conv(waveform, filters)
  sizes = Abs(filtered)
  levels = ReduceMean<axes=[2], keepdims=0>(sizes)
}}
"""

model = onnx.parser.parse_model(GRAPH)
phases = 2 * np.pi * np.outer(PITCHES, np.arange(WINDOW)) / RATE
filters = (np.sin(phases)[:, None] / WINDOW).astype(np.float32)
model.graph.initializer.append(onnx.numpy_helper.from_array(filters, "filters"))
onnx.save(model, sys.argv[1])
