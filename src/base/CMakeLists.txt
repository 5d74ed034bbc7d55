pippin_room(HOT LIBRARIES PkgConfig::hwy threads)
