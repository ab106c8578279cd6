# Runs on installing. Copies the licences of what was compiled in, and of the `carried` libraries and
# `nanobind` if those are set. shapeproof_install_licenses sets the other variables.
cmake_policy(VERSION 3.22)

set(borrowed CLI/CLI.hpp dlpack/dlpack.h nlohmann/json.hpp protozero/pbf_reader.hpp xxhash.h)
list(TRANSFORM borrowed PREPEND include/)
list(APPEND borrowed ${carried})

set(unlicensed "")
file(MAKE_DIRECTORY "${licenses}/common-licenses")
function(copy_first_license name)
  file(GLOB found ${ARGN})
  if(found)
    list(GET found 0 found)
    file(COPY_FILE "${found}" "${licenses}/${name}.txt")
  else()
    set(unlicensed ${unlicensed} ${name} PARENT_SCOPE)
  endif()
endfunction()

foreach(file IN LISTS borrowed)
  execute_process(COMMAND dpkg-query --search "/*/${file}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:,]+" package "${owner}")
  if(package)
    copy_first_license(${package} /usr/share/doc/${package}/copyright)
  else()
    list(APPEND unlicensed ${file})
  endif()
endforeach()

# The z3-solver wheel has had no licence file, so Debian's copy of it may have to serve.
copy_first_license(z3 "${z3}/LICENSE.txt" "${z3}/../z3_solver-*.dist-info/licenses/LICENSE*"
  /usr/share/doc/libz3-*/copyright)

# Debian's notices point to the common texts instead of holding them, also for files that are not
# carried, such as those of its packaging.
file(GLOB notices "${licenses}/*.txt")
foreach(notice IN LISTS notices)
  file(READ "${notice}" text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" common "${text}")
  foreach(path IN LISTS common)
    cmake_path(GET path FILENAME name)
    copy_first_license(common-licenses/${name} ${path})
  endforeach()
endforeach()

if(nanobind)
  copy_first_license(nanobind "${nanobind}/../nanobind-*.dist-info/licenses/LICENSE")
  file(READ "${nanobind}/ext/robin_map/include/tsl/robin_map.h" text)
  string(FIND "${text}" "#ifndef" end_of_license)
  string(SUBSTRING "${text}" 0 ${end_of_license} text)
  file(WRITE "${licenses}/robin-map.txt" "${text}")
endif()

if(cuda)
  # The Toolkit comes from NVIDIA's installer, or from its wheels.
  foreach(part cuda_runtime cuda_cccl)
    copy_first_license(${part}
      "${cuda}/../EULA.txt" "${cuda}/../dist-info/nvidia_${part}-*/licenses/License.txt")
  endforeach()
endif()

file(REMOVE "${licenses}/MISSING.txt")
if(unlicensed)
  list(JOIN unlicensed "\n  " unlicensed)
  set(text "No licence text was found for these. Add them before you pass this build on:")
  file(WRITE "${licenses}/MISSING.txt" "${text}\n  ${unlicensed}\n")
  message(WARNING "${text}\n  ${unlicensed}")
endif()

file(GLOB_RECURSE written "${licenses}/*.txt")
list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${written})
