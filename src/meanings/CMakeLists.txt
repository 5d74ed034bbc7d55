pippin_folder(USES declarations decoders LIBRARIES nlohmann_json::nlohmann_json)
