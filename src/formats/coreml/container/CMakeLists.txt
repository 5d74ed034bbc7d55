pippin_room(USES ir wire LIBRARIES nlohmann_json::nlohmann_json)
