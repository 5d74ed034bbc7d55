pippin_folder(HOT USES ops runtime/simd LIBRARIES PkgConfig::re2)
target_compile_options(pippin_runtime PRIVATE -fno-trapping-math)  # So that choices vectorise.
