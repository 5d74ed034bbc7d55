pippin_room(USES apple formats passes steps wire LIBRARIES nlohmann_json::nlohmann_json PkgConfig::zip Iconv::Iconv stb)
