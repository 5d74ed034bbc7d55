pippin_room(USES targets LIBRARIES nlohmann_json::nlohmann_json)
