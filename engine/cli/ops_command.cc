#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/report/report.h"
#include "ops/registry.h"

namespace shapeproof {

absl::StatusOr<CommandResult> Ops(const Arguments& arguments) {
  const Registry& registry = Registry::BuiltIn();
  if (arguments.op.empty()) return CommandResult{absl::StrJoin(registry.Names(), "\n") + "\n"};
  SP_ASSIGN_OR_RETURN(const Rule* rule, registry.FindNewest(arguments.op));
  return CommandResult{RuleText(*rule)};
}

}  // namespace shapeproof
