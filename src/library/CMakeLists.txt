pippin_folder(USES api)
target_include_directories(pippin_library PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(pippin_library PRIVATE PIPPIN_INTERNAL)

# The installed library holds every folder, and shows only what include/pippin declares.
add_library(shared SHARED $<TARGET_OBJECTS:pippin_library>)
add_library(pippin::pippin ALIAS shared)
target_link_libraries(shared PRIVATE pippin_api)
target_compile_features(shared INTERFACE cxx_std_20)
target_include_directories(shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
set_target_properties(shared PROPERTIES
  OUTPUT_NAME pippin EXPORT_NAME pippin SOVERSION 1 LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT APPLE)
  target_link_options(shared PRIVATE LINKER:--exclude-libs,ALL)
endif()
