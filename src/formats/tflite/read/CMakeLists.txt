pippin_folder(USES ops wire)

foreach(schema model metadata)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/tflite_${schema}_generated.h)
  add_custom_command(OUTPUT ${header}
    COMMAND ${FLATC} --cpp -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/tflite_${schema}.fbs
    DEPENDS tflite_${schema}.fbs)
  target_sources(pippin_formats_tflite_read PRIVATE ${header})
  list(APPEND headers ${header})
endforeach()
add_custom_target(generated_headers DEPENDS ${headers})
target_include_directories(pippin_formats_tflite_read SYSTEM PRIVATE
  ${FLATBUFFERS_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pippin_formats_tflite_read PRIVATE PkgConfig::zip)
# Otherwise the headers need FlatBuffers' library, only to parse numbers in text.
target_compile_definitions(pippin_formats_tflite_read PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
