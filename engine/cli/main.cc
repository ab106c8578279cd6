#include <cstdio>
#include <new>

#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/cli/arguments.h"
#include "engine/cli/commands.h"
#include "engine/formats/source_excerpt.h"

namespace shapeproof {
namespace {

absl::StatusOr<int> Run(int count, const char* const* words) try {
  SP_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(count, words));
  SP_ASSIGN_OR_RETURN(const CommandResult result, RunCommand(arguments));
  const std::string& text = result.printed;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    return absl::DataLossError("cannot write to standard output");
  }
  for (const std::string& remark : result.remarks) {
    std::fprintf(stderr, "shapeproof: %s\n", Printable(remark).c_str());
  }
  return result.exit_code;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("out of memory");
}

}  // namespace
}  // namespace shapeproof

int main(int count, char** words) {
  const absl::StatusOr<int> exit_code = shapeproof::Run(count, words);
  if (exit_code.ok()) return *exit_code;
  const bool refused = absl::IsFailedPrecondition(exit_code.status());
  std::fprintf(stderr, "shapeproof: %s: %s\n", refused ? "refused" : "error",
               shapeproof::Printable(std::string(exit_code.status().message())).c_str());
  const std::string excerpt = shapeproof::ExcerptOf(exit_code.status());
  for (const absl::string_view line : absl::StrSplit(excerpt, '\n', absl::SkipEmpty())) {
    std::fprintf(stderr, "  %s\n", shapeproof::Printable(std::string(line)).c_str());
  }
  return refused ? shapeproof::kExitFailed : shapeproof::kExitBadCall;
}
