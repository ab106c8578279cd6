# What `pip install` puts in site-packages: the component `wheel`. Z3 is the z3-solver package's.
# The C and C++ run-time libraries and zlib are the system's, and all other libraries come along.

# The old kind of run path also serves the libraries that the carried ones need.
foreach(target shapeproof shapeproof_python shapeproof_guard)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
endforeach()
set_target_properties(shapeproof_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")

install(DIRECTORY python/ DESTINATION . COMPONENT wheel FILES_MATCHING
  PATTERN "*.py" PATTERN "*.pyi" PATTERN py.typed PATTERN __pycache__ EXCLUDE PATTERN native EXCLUDE)
install(TARGETS shapeproof_python LIBRARY DESTINATION shapeproof COMPONENT wheel)
install(TARGETS shapeproof shapeproof_guard
  RUNTIME DESTINATION shapeproof/bin COMPONENT wheel
  LIBRARY DESTINATION shapeproof/lib COMPONENT wheel NAMELINK_SKIP)

shapeproof_find_python_package(nanobind_folder nanobind)
install(CODE "
  set(program \"$<TARGET_FILE:shapeproof>\")
  set(guard \"$<TARGET_FILE:shapeproof_guard>\")
  set(nanobind \"${nanobind_folder}\")
  include(\"${CMAKE_CURRENT_LIST_DIR}/WheelContents.cmake\")
" COMPONENT wheel)
shapeproof_install_licenses(${SKBUILD_METADATA_DIR}/licenses COMPONENT wheel)
