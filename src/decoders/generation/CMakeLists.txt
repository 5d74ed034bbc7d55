pippin_folder(USES engines LIBRARIES nlohmann_json::nlohmann_json)
