pippin_room(USES data formats/caffe2/read formats/coreai/read formats/coreml/read formats/onnx/read formats/tflite/read passes)
