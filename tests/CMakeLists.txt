add_subdirectory(fuzz)

find_package(GTest REQUIRED)

function(pippin_tests name)
  cmake_parse_arguments(TESTS "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name})
  set(CMAKE_CURRENT_BINARY_DIR ${CMAKE_CURRENT_BINARY_DIR}/joined_${name})
  pippin_join_sources(${name} ${CMAKE_CURRENT_SOURCE_DIR} ${TESTS_SOURCES})
  target_include_directories(${name} PRIVATE .)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE PIPPIN_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${TESTS_LIBRARIES} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# The executor's tests stand apart, so that ThreadSanitizer's build is small.
file(GLOB of_runtime CONFIGURE_DEPENDS base/*_test.cc runtime/*_test.cc)
file(GLOB_RECURSE others CONFIGURE_DEPENDS *_test.cc)
list(REMOVE_ITEM others ${of_runtime})
pippin_tests(runtime_tests SOURCES ${of_runtime} LIBRARIES pippin_runtime PkgConfig::hwy)
pippin_tests(unit_tests SOURCES ${others} LIBRARIES pippin_api fuzz_targets)
