pippin_folder(USES meanings verification/inputs LIBRARIES nlohmann_json::nlohmann_json)
