pippin_room(NUMERIC USES ops LIBRARIES blas PkgConfig::re2)
