# Runs as a wheel is filled, and copies the libraries that it carries. Wheel.cmake sets the variables.
cmake_policy(VERSION 3.22)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" LIBRARIES "${guard}"
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(z3|z|c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so"
  RESOLVED_DEPENDENCIES_VAR libraries)
foreach(library IN LISTS libraries)
  # A wheel cannot hold links, so each is copied under the name that it is asked for by.
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${library}" "${CMAKE_INSTALL_PREFIX}/shapeproof/lib/${name}")
  list(APPEND carried ${name})
endforeach()
