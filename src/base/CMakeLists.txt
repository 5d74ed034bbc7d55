pippin_room(HOT APART half.cc LIBRARIES PkgConfig::hwy TBB::tbb)
