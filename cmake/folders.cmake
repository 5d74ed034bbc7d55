add_library(pippin_options INTERFACE)
target_include_directories(pippin_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(pippin_options INTERFACE PIPPIN_VERSION="${PROJECT_VERSION}")
# No fused multiply-add of the compiler's choosing, so that folding gives the same bytes everywhere.
target_compile_options(pippin_options INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off $<$<BOOL:${PIPPIN_WERROR}>:-Werror>)
# GCC takes joined sources for headers.
target_compile_options(pippin_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
target_link_libraries(pippin_options INTERFACE fmt::fmt robin_map)

# Each folder of graph code would parse these headers again.
file(CONFIGURE OUTPUT graph_headers.cc CONTENT "")
add_library(pippin_graph_headers OBJECT ${PROJECT_BINARY_DIR}/graph_headers.cc)
target_link_libraries(pippin_graph_headers PRIVATE pippin_options)
target_compile_options(pippin_graph_headers PRIVATE $<$<CONFIG:Release>:-O1>
  "$<$<CXX_COMPILER_ID:Clang,AppleClang>:SHELL:-Xclang -fno-pch-timestamp>")
target_precompile_headers(pippin_graph_headers PRIVATE
  <algorithm> <cmath> <filesystem> <map> <numeric> <optional> <set> <unordered_set>
  <base/lists.h> <ir/model.h> <ir/rewriter.h> <ops/elementwise.h> <ops/shape.h>)

# Compiles the files as one translation unit, so that they share the instances of templates. That
# halves the time of a build. CMake's own unity files hold absolute paths, which defeat ccache.
function(pippin_join_sources target root)
  set(includes "")
  foreach(source ${ARGN})
    file(RELATIVE_PATH source ${root} ${source})
    string(APPEND includes "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/joined.cc CONTENT "${includes}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/joined.cc)
endfunction()

# pippin_folder([HOT] [APART file...] [USES folder...] [LIBRARIES target...])
#
# Makes the sources of the current folder, src/A/B, a library named pippin_A_B. USES lists the folders
# that it may include, which tools/check_includes.py enforces. HOT folders hold the inner loops.
# The others only build graphs, and are optimised less so that they compile faster. The sources are
# joined, and so cannot reuse each other's local names, but for those that are compiled APART.
function(pippin_folder)
  cmake_parse_arguments(FOLDER "HOT" "" "APART;USES;LIBRARIES" ${ARGN})
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name "pippin_${path}")
  list(TRANSFORM FOLDER_USES REPLACE "/" "_")
  list(TRANSFORM FOLDER_USES PREPEND "pippin_")
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  if(sources)
    list(TRANSFORM FOLDER_APART PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
    list(REMOVE_ITEM sources ${FOLDER_APART} "")
    add_library(${name} STATIC ${FOLDER_APART})
    if(sources)
      pippin_join_sources(${name} ${PROJECT_SOURCE_DIR}/src ${sources})
    endif()
    target_link_libraries(${name} PUBLIC pippin_options ${FOLDER_USES} PRIVATE ${FOLDER_LIBRARIES})
    if(FOLDER_HOT)
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O3>)
    else()
      target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
      target_precompile_headers(${name} REUSE_FROM pippin_graph_headers)
    endif()
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE pippin_options ${FOLDER_USES} ${FOLDER_LIBRARIES})
  endif()
endfunction()

file(GLOB_RECURSE folder_lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/CMakeLists.txt)
foreach(folder_list ${folder_lists})
  get_filename_component(folder ${folder_list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
