pippin_folder(APART plugin.cc USES engines formats/tflite/read targets/coreml/network)

# Nothing refers to the plugin's functions, so they would not be taken from the folder's archive.
add_library(delegate MODULE plugin.cc)
target_link_libraries(delegate PRIVATE pippin_delegate)
set_target_properties(delegate PROPERTIES
  OUTPUT_NAME pippin_delegate
  SUFFIX ${CMAKE_SHARED_LIBRARY_SUFFIX}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT APPLE)
  target_link_options(delegate PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
endif()
