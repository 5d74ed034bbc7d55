pippin_folder(USES sources LIBRARIES nlohmann_json::nlohmann_json)
