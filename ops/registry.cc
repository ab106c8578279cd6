#include "ops/registry.h"

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "ops/families.h"
#include "ops/ragged/use.h"

namespace shapeproof {
namespace {

std::string FullName(const std::string& domain, const std::string& op) {
  return domain.empty() ? op : absl::StrCat(domain, ".", op);
}

std::pair<std::string, std::string> KeyOf(const std::string& name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos) return {"", name};
  return {name.substr(0, dot), name.substr(dot + 1)};
}

}  // namespace

const Registry& Registry::BuiltIn() {
  static const Registry* const registry = [] {
    auto* all = new Registry;
#define SP_ADD_FAMILY(folder, add) folder::add(*all);
    SP_FOR_EACH_FAMILY(SP_ADD_FAMILY)
#undef SP_ADD_FAMILY
    return all;
  }();
  return *registry;
}

absl::Status Registry::Register(Rule rule) {
  const Registry& registry = BuiltIn();
  const std::string name = rule.op();
  const Entry entry = {INT_MIN, INT_MAX, [rule = std::move(rule)](Rule& to, int) { to = rule; }};
  const std::lock_guard lock(registry.mutex_);
  if (registry.entries_.emplace(KeyOf(name), entry).second) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat("the operator ", name, " has a rule already"));
}

void Registry::Add(const std::string& name, int since, Declaration declaration) {
  const auto key = KeyOf(name);
  if (entries_.emplace(key, Entry{since, NewestOpset(key.first), std::move(declaration)}).second) {
    return;
  }
  std::fprintf(stderr, "the operator %s is in the table twice\n", name.c_str());
  std::abort();
}

absl::StatusOr<const Rule*> Registry::Find(const std::string& domain, const std::string& op,
                                           int opset) const {
  const std::string name = FullName(domain, op);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find({domain, op});
  if (found == entries_.end()) {
    return absl::UnimplementedError(absl::StrCat("there is no rule for the operator ", name));
  }
  Entry& entry = found->second;
  if (opset > entry.last_opset) {
    return absl::UnimplementedError(absl::StrCat("there is no rule for ", name, " at opset ", opset,
                                                 "; the newest known is ", entry.last_opset));
  }
  if (opset < entry.first_opset) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " needs opset ", entry.first_opset, ", but the model imports ", opset));
  }
  const auto [rule, is_new] = entry.rules.try_emplace(opset, name);
  if (is_new) entry.declare(rule->second, opset);
  return &rule->second;
}

absl::StatusOr<const Rule*> Registry::FindNewest(const std::string& name) const {
  const auto [domain, op] = KeyOf(name);
  return Find(domain, op, NewestOpset(domain));
}

std::vector<std::pair<int, const Rule*>> Registry::Versions(const std::string& name) const {
  const auto [domain, op] = KeyOf(name);
  std::vector<std::pair<int, const Rule*>> versions;
  for (int opset = NewestOpset(domain); opset >= (domain.empty() ? kOldestOpset : 1); --opset) {
    if (const absl::StatusOr<const Rule*> rule = Find(domain, op, opset); rule.ok()) {
      versions.emplace_back(opset, *rule);
    }
  }
  return versions;
}

std::vector<std::string> Registry::Names() const {
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    if (key.first != ragged::kPackedDomain) names.push_back(FullName(key.first, key.second));
  }
  return names;
}

}  // namespace shapeproof
