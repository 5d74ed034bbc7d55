add_subdirectory(fuzz)

find_package(GTest REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE .)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE pippin_api fuzz_targets GTest::gtest_main)
add_test(NAME unit_tests COMMAND unit_tests)
