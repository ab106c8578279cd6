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

// The rules of all operators. A rule is built when it is first asked for.
class Registry {
 public:
  using Declaration = std::function<void(Rule& rule, int opset)>;

  static const Registry& BuiltIn();

  // An operator of the standard domain that exists from opset `since` on.
  void Add(const std::string& op, int since, Declaration declaration);

  // kUnimplemented if there is no rule; kInvalidArgument if the operator is newer than `opset`.
  absl::StatusOr<const Rule*> Find(const std::string& domain, const std::string& op,
                                   int opset) const;
  std::vector<std::string> Names() const;

 private:
  struct Entry {
    int since;
    Declaration declaration;
  };

  std::map<std::string, Entry> entries_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::string, int>, Rule> built_;
};

}  // namespace shapeproof
