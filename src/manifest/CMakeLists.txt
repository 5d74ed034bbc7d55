pippin_folder(USES ir LIBRARIES nlohmann_json::nlohmann_json)
