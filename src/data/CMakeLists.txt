pippin_room(USES runtime LIBRARIES PkgConfig::zip Iconv::Iconv stb)
