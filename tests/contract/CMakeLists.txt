# Through the shared library, as its users see it.
shapeproof_test(guard SOURCES guard_test.cc LINK shapeproof::guard GTest::gmock Threads::Threads)
target_compile_definitions(guard_test PRIVATE
  FORMAT_1_CONTRACT="${CMAKE_CURRENT_SOURCE_DIR}/contract_format_1.json")
shapeproof_test(guard_parts SOURCES operator_check_test.cc scan_test.cc
  LINK shapeproof::operator_check shapeproof_guard_core)

# tests/contract/test_contract.py runs it.
enable_language(C)
add_executable(check_tokens ${PROJECT_SOURCE_DIR}/examples/check_tokens.c)
set_target_properties(check_tokens PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(check_tokens PRIVATE
  -Wall -Wextra $<$<BOOL:${SHAPEPROOF_WERROR}>:-Werror>)
target_link_libraries(check_tokens PRIVATE shapeproof::guard)
