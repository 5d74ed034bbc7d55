pippin_room(USES formats passes LIBRARIES nlohmann_json::nlohmann_json PkgConfig::zip)
