#include "engine/prove/verify/newer_versions.h"

#include "absl/strings/str_cat.h"
#include "ops/ragged/use.h"
#include "ops/registry.h"

namespace shapeproof {

std::vector<Finding> WarningsOfNewerVersions(const Graph& graph) {
  std::vector<Finding> warnings;
  const auto warn = [&](const char* id, const std::string& what, int64_t newest) {
    warnings.push_back(FindingAt(nullptr, Outcome::kWarning, id,
                                 absl::StrCat("the file has ", what, ", and the newest known is ",
                                              newest, "; what is new in it is not checked")));
  };
  if (graph.ir_version > kNewestIrVersion) {
    warn("ir_version", absl::StrCat("IR version ", graph.ir_version), kNewestIrVersion);
  }
  for (const auto& [domain, version] : graph.imports) {
    const bool is_known = domain.empty() || domain == kMlDomain || domain == "com.microsoft" ||
                          domain == ragged::kDomain;
    if (!is_known || version <= NewestOpset(domain)) continue;
    warn("opset", absl::StrCat("opset ", version, " of ", domain.empty() ? "ai.onnx" : domain),
         NewestOpset(domain));
  }
  return warnings;
}

}  // namespace shapeproof
