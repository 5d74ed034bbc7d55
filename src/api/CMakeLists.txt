pippin_folder(USES decoders/generation report targets/caffe2 targets/coreai targets/coreml/network targets/coreml/program targets/onnx)
