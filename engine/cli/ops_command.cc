#include <shapeproof/operator.hpp>

#include "absl/strings/str_join.h"
#include "engine/cli/commands.h"

namespace shapeproof::cli {

CommandResult Ops(const Arguments& arguments) {
  const std::string& op = arguments.op;
  const std::vector<std::string> names = op.empty() ? api::OperatorNames() : std::vector{op};
  if (arguments.format == "markdown") return {api::OperatorReference(names)};
  return {op.empty() ? absl::StrJoin(names, "\n") + "\n" : api::OperatorText(op)};
}

}  // namespace shapeproof::cli
