#include "ops/control_flow.h"

#include <array>
#include <string_view>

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

}  // namespace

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
