# Runs as a wheel is filled. Copies the libraries that it carries, and the licences of those and of
# what was compiled in. Wheel.cmake sets the variables.
cmake_policy(VERSION 3.22)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" LIBRARIES ${libraries}
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(z3|z|c|m|dl|rt|pthread|gcc_s|stdc[+][+])[.]so"
  RESOLVED_DEPENDENCIES_VAR carried)
set(borrowed ${headers})
list(TRANSFORM borrowed PREPEND include/)
foreach(library IN LISTS carried)
  # A wheel cannot hold links, so each is copied under the name that it is asked for by.
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${library}" "${CMAKE_INSTALL_PREFIX}/shapeproof/lib/${name}")
  list(APPEND borrowed ${name})
endforeach()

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

copy_first_license(nanobind "${nanobind}/../nanobind-*.dist-info/licenses/LICENSE")
file(READ "${nanobind}/ext/robin_map/include/tsl/robin_map.h" text)
string(FIND "${text}" "#ifndef" end_of_license)
string(SUBSTRING "${text}" 0 ${end_of_license} text)
file(WRITE "${licenses}/robin-map.txt" "${text}")

if(cuda)
  # The Toolkit comes from NVIDIA's installer, or from its wheels.
  foreach(part cuda_runtime cuda_cccl)
    copy_first_license(${part}
      "${cuda}/../EULA.txt" "${cuda}/../dist-info/nvidia_${part}-*/licenses/License.txt")
  endforeach()
endif()

if(unlicensed)
  list(JOIN unlicensed "\n  " unlicensed)
  set(text "No licence text was found for these. Add them before you pass this wheel on:")
  file(WRITE "${licenses}/MISSING.txt" "${text}\n  ${unlicensed}\n")
  message(WARNING "${text}\n  ${unlicensed}")
endif()
