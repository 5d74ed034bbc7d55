# pip builds the module for a wheel. In a checkout it is built for .venv, once that has nanobind.
if(CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  return()
elseif(NOT SKBUILD)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT SKBUILD AND NOT nanobind_ROOT)
  return()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
set(nanobind_folder ${nanobind_ROOT} PARENT_SCOPE)

# From Python 3.12 on, one wheel serves every version.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN pippin core.cc)
target_link_libraries(_core PRIVATE pippin_library)
target_compile_definitions(_core PRIVATE PIPPIN_INTERNAL)
if(NOT APPLE)
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()

# build/python is then the package as it would be installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/pippin)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pippin pippin/*.py)
file(RELATIVE_PATH sources ${package} ${CMAKE_CURRENT_SOURCE_DIR}/pippin)
foreach(file ${files} _torch)
  file(CREATE_LINK ${sources}/${file} ${package}/${file} SYMBOLIC)
endforeach()
set(delegate libpippin_delegate${CMAKE_SHARED_LIBRARY_SUFFIX})
file(CREATE_LINK ../../${delegate} ${package}/${delegate} SYMBOLIC)
