add_library(fuzz_targets STATIC targets.cc)
target_link_libraries(fuzz_targets PUBLIC pippin_api)
target_include_directories(fuzz_targets INTERFACE .)
target_compile_definitions(fuzz_targets
  PRIVATE PIPPIN_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/shapes.onnx"
  INTERFACE PIPPIN_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

add_library(fuzzer_entry OBJECT fuzzer.cc mutate.cc)
target_link_libraries(fuzzer_entry PUBLIC fuzz_targets protozero)
if(PIPPIN_FUZZER)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
