# `cmake --install`, find_package(shapeproof) and `cpack`. The guard library and its headers are the
# component `guard`, which engine/contract/guard/ installs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(private_libraries ${CMAKE_INSTALL_LIBDIR}/shapeproof)
set(package_files ${CMAKE_INSTALL_LIBDIR}/cmake/shapeproof)

file(RELATIVE_PATH from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(shapeproof PROPERTIES INSTALL_RPATH "$ORIGIN/${from_program}/shapeproof")
set_target_properties(shapeproof_api PROPERTIES
  INSTALL_RPATH "$ORIGIN/shapeproof" EXPORT_NAME shapeproof)

install(TARGETS shapeproof RUNTIME_DEPENDENCY_SET needed)
install(TARGETS shapeproof_api shapeproof_public_headers EXPORT shapeproof)
install(DIRECTORY include/shapeproof TYPE INCLUDE PATTERN "guard*" EXCLUDE)

# A Z3 that is not the system's, such as the wheel's, comes along.
cmake_path(GET Z3_LIBRARY PARENT_PATH z3_folder)
if(NOT z3_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  install(RUNTIME_DEPENDENCY_SET needed
    PRE_INCLUDE_REGEXES "^libz3[.]" PRE_EXCLUDE_REGEXES "." DIRECTORIES ${z3_folder}
    LIBRARY DESTINATION ${private_libraries})
endif()

shapeproof_install_licenses("\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DOCDIR}/licenses")

install(EXPORT shapeproof
  NAMESPACE shapeproof:: FILE shapeproofTargets.cmake DESTINATION ${package_files})
write_basic_package_version_file(shapeproofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/shapeproofConfig.cmake ${PROJECT_BINARY_DIR}/shapeproofConfigVersion.cmake
  DESTINATION ${package_files})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shapeproof project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Proves that a model will run, then runs it")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The program, its C and C++ libraries, and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
