pippin_folder(USES api LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json)
add_executable(pippin main/main.cc)
target_link_libraries(pippin PRIVATE pippin_cli)

# Large graphs are many small objects, and convert twice as fast with this allocator. The libraries
# leave that choice to their hosts.
option(PIPPIN_USE_MIMALLOC "Link the command with mimalloc where it is installed" ON)
find_library(MIMALLOC_LIBRARY mimalloc)
if(PIPPIN_USE_MIMALLOC AND MIMALLOC_LIBRARY AND NOT APPLE AND NOT PIPPIN_FUZZER)
  target_link_libraries(pippin PRIVATE ${MIMALLOC_LIBRARY})
endif()
