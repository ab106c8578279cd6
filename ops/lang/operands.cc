#include "ops/lang/operands.h"

#include "absl/strings/str_replace.h"
#include "ops/lang/categories.h"

namespace shapeproof {

ElementCondition ElementCondition::Among(int input, DType dtype, const Attribute& list) {
  const auto* integers = std::get_if<Ints>(&list);
  Categories all = integers != nullptr
                       ? Categories::OfIntegers(*integers)
                       : Categories{.strings = std::get<std::vector<std::string>>(list)};
  ElementCondition condition = {input, {0}, {0}};
  if (!all.runs.empty()) condition = {input, {all.runs.front().low}, {all.runs.back().high}};
  if (all.runs.size() != 1 || !IsIntegral(dtype)) {
    condition.categories = std::make_shared<const Categories>(std::move(all));
  }
  return condition;
}

std::string ElementCondition::FaultText(const std::vector<Wide>& row) const {
  if (row[0] < 1 || row[0] > std::ssize(faults)) return "an unknown fault";
  std::vector<std::pair<std::string, std::string>> values;
  for (size_t i = 1; i < row.size(); ++i) {
    values.emplace_back("$" + std::to_string(i - 1), ToString(row[i]));
  }
  return absl::StrReplaceAll(faults[static_cast<size_t>(row[0] - 1)], values);
}

}  // namespace shapeproof
