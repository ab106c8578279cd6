#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/lang/rule.h"

namespace shapeproof {

// The newest version of the standard ONNX domain that the rules were checked against.
inline constexpr int kNewestOpset = 29;
// The same for ONNX's file format, and for its domain of traditional machine learning.
inline constexpr int kNewestIrVersion = 14;
inline constexpr int kNewestMlOpset = 5;
inline constexpr const char* kMlDomain = "ai.onnx.ml";
// Models of an older standard opset are not read.
inline constexpr int kOldestOpset = 7;

// The other domains have one version.
inline int NewestOpset(const std::string& domain) {
  return domain.empty() ? kNewestOpset : domain == kMlDomain ? kNewestMlOpset : 1;
}

// The table of operators, by domain and name. An entry gives a Rule for each opset, with the
// operator's defaults and traits. It is built when it is first asked for.
//
// Outside the standard domain, a full name starts with its domain: "com.microsoft.Attention".
class Registry {
 public:
  using Declaration = std::function<void(Rule& rule, int opset)>;

  // The operators that ship with the program, and those that its user has registered since.
  static const Registry& BuiltIn();
  // Adds a user's operator for the rest of the process. The rule bears the operator's full name,
  // and holds at every version of its domain. An error if the operator has a rule already.
  static absl::Status Register(Rule rule);

  // An operator that exists from opset `since` on. The program stops if it is added twice.
  void Add(const std::string& name, int since, Declaration declaration);

  // kUnimplemented if there is no rule; kInvalidArgument if the operator is newer than `opset`.
  absl::StatusOr<const Rule*> Find(const std::string& domain, const std::string& op,
                                   int opset) const;
  std::vector<std::string> Names() const;
  absl::StatusOr<const Rule*> FindNewest(const std::string& name) const;
  // The rule at each opset that is read and has the operator, newest first.
  std::vector<std::pair<int, const Rule*>> Versions(const std::string& name) const;

 private:
  struct Entry {
    int first_opset, last_opset;
    Declaration declare;
    std::map<int, Rule> rules = {};
  };

  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::string, std::string>, Entry> entries_;
};

}  // namespace shapeproof
