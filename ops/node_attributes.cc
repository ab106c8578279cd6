#include "ops/node_attributes.h"

#include "ops/registry.h"

namespace shapeproof {

NodeAttributes::NodeAttributes(const std::string& domain, const std::string& op, int opset,
                               const Attributes* given) {
  const auto defaults = [&](int version) {
    const absl::StatusOr<const Rule*> rule = Registry::BuiltIn().Find(domain, op, version);
    return rule.ok() ? &(*rule)->defaults() : nullptr;
  };
  layers_ = {given, defaults(opset), defaults(NewestOpset(domain))};
}

}  // namespace shapeproof
