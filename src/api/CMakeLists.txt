pippin_room(USES engines report targets/caffe2 targets/coreml/network targets/coreml/program targets/onnx)
