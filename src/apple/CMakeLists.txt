pippin_folder(USES base)

# Off by default, so that nothing in this folder can break an ordinary build on a Mac.
option(PIPPIN_COREML "Run models on Core ML itself (Apple systems only)" OFF)
if(PIPPIN_COREML)
  if(NOT APPLE)
    message(FATAL_ERROR "PIPPIN_COREML needs an Apple system")
  endif()
  add_library(pippin_coreml_runtime STATIC core_ml.mm)
  target_compile_options(pippin_coreml_runtime PRIVATE -fobjc-arc -fobjc-arc-exceptions)
  target_link_libraries(pippin_coreml_runtime
    PUBLIC pippin_base PRIVATE "-framework CoreML" "-framework Foundation")
  target_link_libraries(pippin_apple INTERFACE pippin_coreml_runtime)
  target_compile_definitions(pippin_apple INTERFACE PIPPIN_HAS_COREML)
endif()
