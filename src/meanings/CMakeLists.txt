pippin_folder(USES decoders LIBRARIES nlohmann_json::nlohmann_json)
