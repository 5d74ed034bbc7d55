pippin_room(USES data/labels runtime LIBRARIES PkgConfig::zip utfcpp ${CMAKE_DL_LIBS})
