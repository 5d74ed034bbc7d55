pippin_room(HOT USES ops runtime/simd LIBRARIES PkgConfig::re2)
set_source_files_properties(elementwise.cc PROPERTIES COMPILE_OPTIONS -fno-trapping-math)  # So that choices vectorise.
