pippin_room(USES formats/onnx/write passes sources steps LIBRARIES nlohmann_json::nlohmann_json)
