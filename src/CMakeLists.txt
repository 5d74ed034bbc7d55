pippin_room(base NUMERIC LIBRARIES PkgConfig::hwy threads)
pippin_room(wire USES base LIBRARIES protozero)
pippin_room(ir USES base)
