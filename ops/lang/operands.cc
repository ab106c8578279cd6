#include "ops/lang/operands.h"

#include "absl/strings/str_replace.h"

namespace shapeproof {

std::string ElementCondition::FaultText(const std::vector<Wide>& row) const {
  if (row[0] < 1 || row[0] > std::ssize(faults)) return "an unknown fault";
  std::vector<std::pair<std::string, std::string>> values;
  for (size_t i = 1; i < row.size(); ++i) {
    values.emplace_back("$" + std::to_string(i - 1), ToString(row[i]));
  }
  return absl::StrReplaceAll(faults[static_cast<size_t>(row[0] - 1)], values);
}

}  // namespace shapeproof
