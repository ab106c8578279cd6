#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/lang/rule.h"

namespace shapeproof {

// The newest version of the standard ONNX domain that the rules were checked against.
inline constexpr int kNewestOpset = 29;
// ONNX Runtime's own operators. The domain has one version.
inline constexpr const char* kMicrosoftDomain = "com.microsoft";

// The rules of all operators. A rule is built when it is first asked for.
class Registry {
 public:
  using Declaration = std::function<void(Rule& rule, int opset)>;

  // The operators that ship with the program, and those that its user has registered since.
  static const Registry& BuiltIn();
  // Adds a user's operator for the rest of the process. The rule bears the operator's full name,
  // and holds at every version of its domain. An error if the operator has a rule already.
  static absl::Status Register(Rule rule);

  // An operator of the standard domain that exists from opset `since` on. If it is added again,
  // each declaration holds until the next one starts.
  void Add(const std::string& op, int since, Declaration declaration);
  // Other domains have one version.
  void AddTo(const std::string& domain, const std::string& op, Declaration declaration);
  void AddMicrosoft(const std::string& op, Declaration declaration);

  // kUnimplemented if there is no rule; kInvalidArgument if the operator is newer than `opset`.
  absl::StatusOr<const Rule*> Find(const std::string& domain, const std::string& op,
                                   int opset) const;
  // Outside the standard domain, a name starts with its domain: "com.microsoft.Attention".
  std::vector<std::string> Names() const;
  absl::StatusOr<const Rule*> FindNewest(const std::string& name) const;

 private:
  const Rule* FindRegistered(const std::string& name) const;

  // By domain and operator, then by first opset.
  std::map<std::pair<std::string, std::string>, std::map<int, Declaration>> entries_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::string, int>, Rule> built_;
  mutable std::map<std::string, Rule> registered_;
};

}  // namespace shapeproof
