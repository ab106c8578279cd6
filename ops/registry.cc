#include "ops/registry.h"

#include "absl/strings/str_cat.h"
#include "ops/onnx/families.h"
#include "ops/ragged/families.h"
#include "ops/ragged/use.h"
#include "ops/tosa/families.h"

namespace shapeproof {
namespace {

std::string FullName(const std::string& domain, const std::string& op) {
  return domain.empty() ? op : absl::StrCat(domain, ".", op);
}

int NewestOpset(const std::string& domain) { return domain.empty() ? kNewestOpset : 1; }

}  // namespace

const Registry& Registry::BuiltIn() {
  static const Registry* const registry = [] {
    auto* all = new Registry;
    for (const auto add : onnx::kFamilies) add(*all);
    ragged::AddAll(*all);
    tosa::AddAll(*all);
    return all;
  }();
  return *registry;
}

absl::Status Registry::Register(Rule rule) {
  const Registry& registry = BuiltIn();
  const std::string name = rule.op();
  const bool built_in = registry.FindNewest(name).ok();
  const std::lock_guard lock(registry.mutex_);
  if (built_in || !registry.registered_.emplace(name, std::move(rule)).second) {
    return absl::AlreadyExistsError(absl::StrCat("the operator ", name, " has a rule already"));
  }
  return absl::OkStatus();
}

const Rule* Registry::FindRegistered(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = registered_.find(name);
  return found == registered_.end() ? nullptr : &found->second;
}

void Registry::Add(const std::string& op, int since, Declaration declaration) {
  entries_[{"", op}][since] = std::move(declaration);
}

void Registry::AddTo(const std::string& domain, const std::string& op, Declaration declaration) {
  entries_[{domain, op}][1] = std::move(declaration);
}

void Registry::AddMicrosoft(const std::string& op, Declaration declaration) {
  AddTo(kMicrosoftDomain, op, std::move(declaration));
}

absl::StatusOr<const Rule*> Registry::Find(const std::string& domain, const std::string& op,
                                           int opset) const {
  const std::string name = FullName(domain, op);
  const auto entry = entries_.find({domain, op});
  if (entry == entries_.end()) {
    if (const Rule* registered = FindRegistered(name)) return registered;
    return absl::UnimplementedError(absl::StrCat("there is no rule for the operator ", name));
  }
  if (opset > NewestOpset(domain)) {
    return absl::UnimplementedError(absl::StrCat("there is no rule for ", name, " at opset ", opset,
                                                 "; the newest known is ", NewestOpset(domain)));
  }
  const auto later = entry->second.upper_bound(opset);
  if (later == entry->second.begin()) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " needs opset ", later->first, ", but the model imports ", opset));
  }
  const std::lock_guard lock(mutex_);
  const auto [rule, is_new] = built_.try_emplace({name, opset}, name);
  if (is_new) std::prev(later)->second(rule->second, opset);
  return &rule->second;
}

absl::StatusOr<const Rule*> Registry::FindNewest(const std::string& name) const {
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos) return Find("", name, kNewestOpset);
  const std::string domain = name.substr(0, dot);
  return Find(domain, name.substr(dot + 1), NewestOpset(domain));
}

std::vector<std::string> Registry::Names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& [key, versions] : entries_) {
    if (key.first != ragged::kPackedDomain) names.push_back(FullName(key.first, key.second));
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [name, rule] : registered_) names.push_back(name);
  return names;
}

}  // namespace shapeproof
