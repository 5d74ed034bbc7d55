pippin_room(HOT USES base LIBRARIES PkgConfig::hwy)
