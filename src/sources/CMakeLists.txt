pippin_folder(USES data formats/caffe2/read formats/coreai/read formats/coreml/read formats/onnx/read formats/tflite/read manifest passes LIBRARIES nlohmann_json::nlohmann_json PkgConfig::zip)
