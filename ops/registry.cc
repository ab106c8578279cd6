#include "ops/registry.h"

#include "absl/strings/str_cat.h"
#include "ops/onnx/families.h"

namespace shapeproof {

const Registry& Registry::BuiltIn() {
  static const Registry* const registry = [] {
    auto* all = new Registry;
    for (const auto add :
         {onnx::AddConvolution, onnx::AddElementwise, onnx::AddGenerators, onnx::AddIndexing,
          onnx::AddLinear, onnx::AddMovement, onnx::AddReductions, onnx::AddReshaping}) {
      add(*all);
    }
    return all;
  }();
  return *registry;
}

void Registry::Add(const std::string& op, int since, Declaration declaration) {
  entries_[op] = {since, std::move(declaration)};
}

absl::StatusOr<const Rule*> Registry::Find(const std::string& domain, const std::string& op,
                                           int opset) const {
  const auto entry = domain.empty() ? entries_.find(op) : entries_.end();
  if (entry == entries_.end()) {
    return absl::UnimplementedError(
        absl::StrCat("there is no rule for the operator ", domain, domain.empty() ? "" : ".", op));
  }
  if (opset > kNewestOpset) {
    return absl::UnimplementedError(absl::StrCat("there is no rule for ", op, " at opset ", opset,
                                                 "; the newest known is ", kNewestOpset));
  }
  if (opset < entry->second.since) {
    return absl::InvalidArgumentError(
        absl::StrCat(op, " needs opset ", entry->second.since, ", but the model imports ", opset));
  }
  const std::lock_guard lock(mutex_);
  const auto [rule, is_new] = built_.try_emplace({op, opset}, op);
  if (is_new) entry->second.declaration(rule->second, opset);
  return &rule->second;
}

std::vector<std::string> Registry::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) names.push_back(name);
  return names;
}

}  // namespace shapeproof
