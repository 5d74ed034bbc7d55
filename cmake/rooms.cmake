add_library(pippin_options INTERFACE)
target_include_directories(pippin_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(pippin_options INTERFACE PIPPIN_VERSION="${PROJECT_VERSION}")
# No fused multiply-add of the compiler's choosing, so that folding gives the same bytes everywhere.
target_compile_options(pippin_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off $<$<BOOL:${PIPPIN_WERROR}>:-Werror>)
target_link_libraries(pippin_options INTERFACE fmt::fmt)

# pippin_room(FOLDER [NUMERIC] [USES room...] [LIBRARIES target...])
#
# Makes the sources in src/FOLDER a library named pippin_FOLDER, with / as _. USES lists the rooms
# that it may include, which tools/check_includes.py enforces. NUMERIC rooms hold the inner loops.
# The others only build graphs: optimising them less halves the build and costs no measurable time.
function(pippin_room folder)
  cmake_parse_arguments(ROOM "NUMERIC" "" "USES;LIBRARIES" ${ARGN})
  string(REPLACE "/" "_" name "pippin_${folder}")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(${name} STATIC ${sources})
  list(TRANSFORM ROOM_USES REPLACE "/" "_")
  list(TRANSFORM ROOM_USES PREPEND "pippin_")
  target_link_libraries(${name} PUBLIC pippin_options ${ROOM_USES} PRIVATE ${ROOM_LIBRARIES})
  if(NOT ROOM_NUMERIC)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()
