pippin_folder(USES compression/texts parts report results targets/caffe2 targets/coreai targets/coreml/network targets/coreml/program targets/onnx tasks verification)
