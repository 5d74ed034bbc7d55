# Each generation of layers has its own `write` for the same ops.
pippin_folder(APART nd_arithmetic.cc nd_shapes.cc rank5.cc
  USES formats/coreml/limits formats/coreml/network)
