pippin_room(USES apple formats passes steps LIBRARIES nlohmann_json::nlohmann_json PkgConfig::zip Iconv::Iconv stb)
