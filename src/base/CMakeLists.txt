pippin_room(NUMERIC LIBRARIES PkgConfig::hwy threads)
