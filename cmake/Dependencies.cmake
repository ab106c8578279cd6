find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(hwy REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# Z3_ROOT names a folder with include/ and lib/, such as the one in the z3-solver wheel.
find_path(Z3_INCLUDE_DIR z3++.h HINTS ${Z3_ROOT}/include REQUIRED)
find_library(Z3_LIBRARY z3 HINTS ${Z3_ROOT}/lib REQUIRED)
add_library(z3::z3 UNKNOWN IMPORTED)
set_target_properties(z3::z3 PROPERTIES
  IMPORTED_LOCATION ${Z3_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${Z3_INCLUDE_DIR})

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
add_library(protozero::protozero INTERFACE IMPORTED)
set_target_properties(protozero::protozero PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES ${PROTOZERO_INCLUDE_DIR})

# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
add_library(libzip::zip UNKNOWN IMPORTED)
set_target_properties(libzip::zip PROPERTIES
  IMPORTED_LOCATION ${LIBZIP_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${LIBZIP_INCLUDE_DIR})

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(xxhash::headers INTERFACE IMPORTED)
set_target_properties(xxhash::headers PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES ${XXHASH_INCLUDE_DIR})
