pippin_room(USES api LIBRARIES CLI11::CLI11)
add_executable(pippin main/main.cc)
target_link_libraries(pippin PRIVATE pippin_cli)
install(TARGETS pippin)
