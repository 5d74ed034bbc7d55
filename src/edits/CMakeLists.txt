pippin_folder(USES formats/coreml/formulas formats/onnx/write meanings steps LIBRARIES nlohmann_json::nlohmann_json)
