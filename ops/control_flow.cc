#include "ops/control_flow.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "ops/registry.h"
#include "ops/tosa/target.h"

namespace shapeproof {
namespace {

using enum ControlFlow::Kind;

struct Entry {
  std::string_view domain;
  std::string_view op;
  ControlFlow flow;
  int since = 0;
};

constexpr std::array<Entry, 6> kEntries = {{
    {"", "If", {kBranch, "then_branch", "else_branch"}},
    {"", "Loop", {kCountedLoop, "body"}},
    {"", "Scan", {kScan, "body"}, 8},
    {"", "SequenceMap", {kMap, "body"}, 17},
    {tosa::kDomain, "cond_if", {kBranch, "then_graph", "else_graph", true}},
    {tosa::kDomain, "while_loop", {kTestedLoop, "cond_graph", "body_graph", true}},
}};

bool IsScanAttribute(const std::string& name, const Attribute& value, int opset) {
  if (name == "num_scan_inputs") return std::holds_alternative<int64_t>(value);
  const auto* list = std::get_if<std::vector<int64_t>>(&value);
  if (list == nullptr) return false;
  if (name == "scan_input_axes" || name == "scan_output_axes") return opset >= 9;
  const bool gives_directions =
      opset < 9 ? name == "directions"
                : name == "scan_input_directions" || name == "scan_output_directions";
  return gives_directions &&
         std::ranges::all_of(*list, [](int64_t way) { return way == 0 || way == 1; });
}

}  // namespace

std::string AttributeFault(const ControlFlow& flow, const Attributes& attributes, int opset) {
  for (const auto& [name, value] : attributes) {
    // ONNX leaves the names that start with "__" to tools.
    if (flow.is_typed || name.starts_with("__") || name == flow.first_body ||
        (flow.second_body != nullptr && name == flow.second_body) ||
        (flow.kind == kScan && IsScanAttribute(name, value, opset))) {
      continue;
    }
    return absl::StrCat("it takes no attribute '", name, "' with such a value at this opset");
  }
  return "";
}

const ControlFlow* FindControlFlow(const std::string& domain, const std::string& op, int opset) {
  for (const Entry& entry : kEntries) {
    const bool exists = opset >= entry.since && opset <= kNewestOpset;
    if (entry.op == op && entry.domain == domain && exists) return &entry.flow;
  }
  return nullptr;
}

bool IsBranch(const std::string& domain, const std::string& op, int opset) {
  const ControlFlow* flow = FindControlFlow(domain, op, opset);
  return flow != nullptr && flow->kind == kBranch;
}

}  // namespace shapeproof
