# Highway includes each of these again for every instruction set.
pippin_folder(HOT APART floats.cc lines.cc outlet.cc tiles.cc windows.cc
              USES base LIBRARIES PkgConfig::hwy)
