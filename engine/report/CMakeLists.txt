shapeproof_library(report
  SOURCES inferred_types.cc json_report.cc names.cc rule_text.cc text_report.cc
  PUBLIC shapeproof_explain
  PRIVATE nlohmann_json::nlohmann_json)
