if(SKBUILD)
  # The program lies in the package, from where it finds the libraries that come with the wheel.
  install(TARGETS pippin _core delegate DESTINATION pippin)
  install(PROGRAMS python/command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME pippin)
  set_target_properties(pippin _core delegate PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

  set(licences ${SKBUILD_METADATA_DIR}/licenses)
  file(GLOB nanobind_licence ${nanobind_folder}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${nanobind_licence} DESTINATION ${licences} RENAME nanobind)
  # Release wheels link vcpkg's libraries. tools/build_wheel.py does the like for Debian's.
  if(VCPKG_INSTALLED_DIR)
    install(DIRECTORY ${VCPKG_INSTALLED_DIR}/${VCPKG_TARGET_TRIPLET}/share/ DESTINATION ${licences}
      FILES_MATCHING PATTERN copyright)
  endif()
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pippin)
install(TARGETS pippin delegate LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS shared EXPORT pippin)
install(DIRECTORY include/pippin TYPE INCLUDE)
install(EXPORT pippin NAMESPACE pippin:: FILE pippin-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(pippin-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/pippin-config-version.cmake DESTINATION ${package_folder})
