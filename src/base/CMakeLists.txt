pippin_folder(HOT APART half.cc LIBRARIES PkgConfig::hwy TBB::tbb)
