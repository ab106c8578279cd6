#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/cli/commands.h"
#include "engine/prove/report/rule_text.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

absl::StatusOr<std::string> Describe(const std::string& op, const std::string& format) {
  const std::vector<std::string> all = Registry::BuiltIn().Names();
  if (format == "markdown") return OperatorReference(op.empty() ? all : std::vector{op});
  return op.empty() ? absl::StrJoin(all, "\n") + "\n" : OperatorText(op);
}

}  // namespace

absl::StatusOr<CommandResult> Ops(const Arguments& arguments) {
  SP_ASSIGN_OR_RETURN(std::string text, Describe(arguments.op, arguments.format));
  return CommandResult{std::move(text)};
}

}  // namespace shapeproof
