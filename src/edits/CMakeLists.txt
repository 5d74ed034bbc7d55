pippin_folder(USES decoders formats/onnx/write steps LIBRARIES nlohmann_json::nlohmann_json)
