add_library(fuzz_targets STATIC targets.cc)
target_link_libraries(fuzz_targets PUBLIC pippin_api)
target_include_directories(fuzz_targets INTERFACE .)
target_compile_definitions(fuzz_targets
  PRIVATE PIPPIN_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/shapes.onnx"
  INTERFACE PIPPIN_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

if(PIPPIN_FUZZER)
  add_executable(fuzzer fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
