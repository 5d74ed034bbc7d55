# Libraries come from the system's packages. tools/setup.sh installs them.
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(protozero INTERFACE)
target_include_directories(protozero SYSTEM INTERFACE ${PROTOZERO_INCLUDE_DIR})

# Not by its package: nanobind would take that target in place of its own, newer copy.
find_path(ROBIN_MAP_INCLUDE_DIR tsl/robin_map.h REQUIRED)
add_library(robin_map INTERFACE)
target_include_directories(robin_map SYSTEM INTERFACE ${ROBIN_MAP_INCLUDE_DIR})

find_package(Iconv REQUIRED)

# Without stb, which Homebrew lacks, images are arrays only.
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
add_library(stb INTERFACE)
if(STB_INCLUDE_DIR)
  target_include_directories(stb SYSTEM INTERFACE ${STB_INCLUDE_DIR})
endif()
