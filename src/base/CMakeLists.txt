pippin_room(HOT LIBRARIES PkgConfig::hwy TBB::tbb)
