function(shapeproof_configure target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;$<$<BOOL:${SHAPEPROOF_WERROR}>:-Werror>>"
    # Nothing replaces our functions at load time, so they may be inlined as in a program.
    $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
  shapeproof_sanitize(${target})
endfunction()

# shapeproof_library(NAME SOURCES ... PUBLIC ... PRIVATE ...) makes the target shapeproof_NAME.
function(shapeproof_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(shapeproof_${name} STATIC ${ARG_SOURCES})
  shapeproof_configure(shapeproof_${name})
  target_link_libraries(shapeproof_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# shapeproof_test(NAME SOURCES ... LINK ...) makes the GoogleTest program NAME_test.
function(shapeproof_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  shapeproof_configure(${name}_test)
  # Tests spend their time in the libraries, and compile much faster unoptimised.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARG_LINK} GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST)
endfunction()
