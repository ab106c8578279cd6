#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ops/lang/operands.h"
#include "ops/lang/rule.h"

namespace shapeproof {

// A rule applied to one node. The outputs and params are right only if the obligations hold.
struct Instance {
  // If one is trivially false it is the last, and the outputs have no shapes.
  std::vector<Obligation> obligations;
  int trivial_count = 0;  // Of the requirements that Operands::omit_trivial leaves out.
  std::vector<TensorInfo> outputs;
  std::map<std::string, Exprs> params;

  // Why the rule could not be applied to the end, such as a rank that is not known. Obligations
  // from `stopped_at` on are then missing, and the outputs have no shapes.
  absl::Status status;
  std::string stopped_at;
  // If so, it stopped only after the last requirement.
  bool has_all_obligations = false;
};

Instance Instantiate(const Rule& rule, const Operands& operands);

}  // namespace shapeproof
