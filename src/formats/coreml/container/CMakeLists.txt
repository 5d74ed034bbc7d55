pippin_folder(USES ir wire LIBRARIES nlohmann_json::nlohmann_json)
