#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/formats/mlir/tosa_reader.h"
#include "engine/prove/verify/domain.h"

namespace shapeproof {

struct Arguments {
  std::string command;  // Empty when the call only asks for `help` to be printed.
  std::string help;

  std::string model;
  std::vector<std::string> models;  // All of them, for `check`.
  std::string domain_file;
  bool no_domain_file = false;
  DomainFlags domain;
  TosaOptions tosa;
  double timeout_seconds = 20;
  std::string format = "text";
  std::string output;
  bool shapes = false;
  bool verbose = false;
  bool strict = false;
  bool audit = false;
  std::string counterexample;
  std::string emit_smt;

  std::vector<std::string> inputs;
  std::string device = "cpu";
  bool tf32 = false;
  int threads = 0;
  std::string checks = "unproven";
  bool no_fusion = false;
  int runs = 20;
  std::string by;

  std::string embed;
  std::string on_failure = "raise";

  std::string op;
  std::string shell;
};

absl::StatusOr<Arguments> ParseArguments(int count, const char* const* words);

}  // namespace shapeproof
