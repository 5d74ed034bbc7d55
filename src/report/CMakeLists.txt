pippin_room(USES targets/coreml LIBRARIES nlohmann_json::nlohmann_json)
