pippin_room(NUMERIC USES ops LIBRARIES blas PkgConfig::hwy PkgConfig::re2)
