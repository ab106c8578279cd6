// One report of several models, made from the report of each.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace shapeproof {

struct ModelReport {
  std::string path;
  absl::StatusOr<std::string> report;  // In the same format, or why there is none.
  std::string verdict = "error";
};

std::string CombinedText(const std::vector<ModelReport>& models);
std::string CombinedJson(const std::vector<ModelReport>& models);
// It has one run, since code scanning takes no more from one tool.
std::string CombinedSarif(const std::vector<ModelReport>& models);

}  // namespace shapeproof
