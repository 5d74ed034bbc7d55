pippin_room(USES engines report targets/caffe2 targets/coreai targets/coreml/network targets/coreml/program targets/onnx)
