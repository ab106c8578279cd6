shapeproof_library(report
  SOURCES
    combined_report.cc
    html/markup.cc
    html/obligation_table.cc
    html/page.cc
    html/size_map.cc
    html/slice.cc
    html/slice_figure.cc
    inferred_types.cc
    json_report.cc
    names.cc
    phrases.cc
    rule_text.cc
    sarif_report.cc
    text_report.cc
  PUBLIC shapeproof_audit shapeproof_explain
  PRIVATE absl::str_format nlohmann_json::nlohmann_json)
set_source_files_properties(sarif_report.cc PROPERTIES
  COMPILE_DEFINITIONS SHAPEPROOF_VERSION="${PROJECT_VERSION}")

# The page's style and script go into the program, with the hashes that let a browser trust them.
foreach(kind css js)
  file(READ html/page.${kind} page_${kind})
  string(REPLACE "\r" "" page_${kind} "${page_${kind}}")
  string(SHA256 digits "${page_${kind}}")
  string(REGEX REPLACE "(..)" "\\\\x\\1" page_${kind}_sha256 ${digits})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/page.${kind})
endforeach()
configure_file(html/assets.h.in html/assets.h @ONLY)
set_source_files_properties(html/page.cc PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR})
