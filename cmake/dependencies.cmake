# Libraries come from the system's packages. All that are missing are reported at once, with the
# command that installs them.
set(missing_packages "")

# Notes a package, under its names at Debian and Homebrew, unless the variable `found` is set.
macro(pippin_need found debian homebrew)
  if(NOT ${found})
    if(APPLE)
      list(APPEND missing_packages ${homebrew})
    else()
      list(APPEND missing_packages ${debian})
    endif()
  endif()
endmacro()

# A library that is only headers.
macro(pippin_need_headers name header debian homebrew)
  string(TOUPPER ${name}_INCLUDE_DIR folder)
  find_path(${folder} ${header} PATH_SUFFIXES utf8cpp)
  pippin_need(${folder} ${debian} ${homebrew})
  add_library(${name} INTERFACE)
  target_include_directories(${name} SYSTEM INTERFACE ${${folder}})
endmacro()

# A library that pkg-config knows, as the target PkgConfig::name.
macro(pippin_need_module name module debian homebrew)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  pippin_need(${name}_FOUND ${debian} ${homebrew})
endmacro()

find_package(PkgConfig QUIET)
pippin_need(PKG_CONFIG_FOUND pkg-config pkgconf)
find_package(fmt QUIET)
pippin_need(fmt_FOUND libfmt-dev fmt)
find_package(nlohmann_json QUIET)
pippin_need(nlohmann_json_FOUND nlohmann-json3-dev nlohmann-json)
find_package(CLI11 QUIET)
pippin_need(CLI11_FOUND libcli11-dev cli11)
find_package(TBB QUIET)
pippin_need(TBB_FOUND libtbb-dev tbb)
find_package(OpenSSL QUIET COMPONENTS Crypto)
pippin_need(OpenSSL_FOUND libssl-dev openssl)

pippin_need_module(hwy libhwy libhwy-dev highway)
pippin_need_module(re2 re2 libre2-dev re2)
pippin_need_module(yaml yaml-cpp libyaml-cpp-dev yaml-cpp)
pippin_need_module(zip libzip libzip-dev libzip)

pippin_need_headers(protozero protozero/pbf_reader.hpp libprotozero-dev protozero)
pippin_need_headers(utfcpp utf8.h libutfcpp-dev utf8cpp)
# Not by its package: nanobind would take that target in place of its own, newer copy.
pippin_need_headers(robin_map tsl/robin_map.h robin-map-dev robin-map)

find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h)
pippin_need(FLATBUFFERS_INCLUDE_DIR libflatbuffers-dev flatbuffers)
find_program(FLATC flatc PATH_SUFFIXES flatbuffers)
pippin_need(FLATC flatbuffers-compiler flatbuffers)

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " names)
  if(APPLE)
    message(FATAL_ERROR "Libraries are missing. Install them with:\n  brew install ${names}")
  endif()
  message(FATAL_ERROR "Libraries are missing. Install them with:\n  sudo apt install ${names}")
endif()
