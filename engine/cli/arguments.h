#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "engine/formats/tosa_reader.h"
#include "engine/verify/domain.h"

namespace shapeproof {

struct Arguments {
  std::string command;  // Empty when the call asks for help or the version.
  std::string help;

  std::string model;
  DomainFlags domain;
  TosaOptions tosa;
  double timeout_seconds = 20;
  std::string format = "text";
  std::string output;
  bool shapes = false;
  bool strict = false;
  std::string counterexample;
  std::string emit_smt;

  std::string inputs;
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
};

absl::StatusOr<Arguments> ParseArguments(int count, const char* const* words);

}  // namespace shapeproof
