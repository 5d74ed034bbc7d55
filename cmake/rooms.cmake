add_library(pippin_options INTERFACE)
target_include_directories(pippin_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(pippin_options INTERFACE PIPPIN_VERSION="${PROJECT_VERSION}")
# No fused multiply-add of the compiler's choosing, so that folding gives the same bytes everywhere.
target_compile_options(pippin_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off $<$<BOOL:${PIPPIN_WERROR}>:-Werror>)
target_link_libraries(pippin_options INTERFACE fmt::fmt robin_map)

# Half of the time to compile graph code would go into these headers.
file(CONFIGURE OUTPUT graph_headers.cc CONTENT "")
add_library(pippin_graph_headers OBJECT ${PROJECT_BINARY_DIR}/graph_headers.cc)
target_link_libraries(pippin_graph_headers PRIVATE pippin_options)
target_compile_options(pippin_graph_headers PRIVATE $<$<CONFIG:Release>:-O1>
  "$<$<CXX_COMPILER_ID:Clang,AppleClang>:SHELL:-Xclang -fno-pch-timestamp>")
target_precompile_headers(pippin_graph_headers PRIVATE
  <algorithm> <cmath> <filesystem> <map> <numeric> <optional> <set> <unordered_set>
  <base/lists.h> <ir/model.h> <ir/rewriter.h> <ops/elementwise.h> <ops/shape.h>)

# pippin_room([HOT] [USES room...] [LIBRARIES target...])
#
# Makes the sources of the current folder, src/A/B, a library named pippin_A_B. USES lists the rooms
# that it may include, which tools/check_includes.py enforces. HOT rooms hold the inner loops.
# The others only build graphs, and are optimised less so that they compile faster.
function(pippin_room)
  cmake_parse_arguments(ROOM "HOT" "" "USES;LIBRARIES" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name "pippin_${folder}")
  list(TRANSFORM ROOM_USES REPLACE "/" "_")
  list(TRANSFORM ROOM_USES PREPEND "pippin_")
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC pippin_options ${ROOM_USES} PRIVATE ${ROOM_LIBRARIES})
    if(ROOM_HOT)
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O3>)
    else()
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
      target_precompile_headers(${name} REUSE_FROM pippin_graph_headers)
    endif()
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE pippin_options ${ROOM_USES} ${ROOM_LIBRARIES})
  endif()
endfunction()

file(GLOB_RECURSE room_lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/CMakeLists.txt)
foreach(room_list ${room_lists})
  get_filename_component(room ${room_list} DIRECTORY)
  add_subdirectory(${room})
endforeach()
