# The delegate reads no label files, and so need not link their parsers.
pippin_folder(APART labels.cc USES data/labels runtime LIBRARIES PkgConfig::zip utfcpp ${CMAKE_DL_LIBS})
