#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/cli/arguments.h"
#include "engine/prove/verify/verifier.h"

namespace shapeproof {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadCall = 2;
inline constexpr int kExitUnknown = 3;

struct CommandResult {
  std::string printed;
  int exit_code = kExitOk;
  std::string verdict = {};               // Of `check`.
  std::vector<std::string> remarks = {};  // For standard error.
};

// kFailedPrecondition means that an input failed a check, or that an invalid model was run.
absl::StatusOr<CommandResult> RunCommand(const Arguments& arguments);
// For `arguments.model`, with the flags that are stored in it and beside it.
absl::StatusOr<CommandResult> RunOnModel(Arguments arguments);
// Moves what would be printed into the file of --output, if there is one.
absl::Status Redirect(const Arguments& arguments, CommandResult& result);

// Each is in a file of its own.
absl::StatusOr<CommandResult> Annotate(const Arguments& arguments);
absl::StatusOr<CommandResult> Check(const Arguments& arguments);
absl::StatusOr<CommandResult> CheckSeveral(const Arguments& arguments);
absl::StatusOr<CommandResult> WriteContract(const Arguments& arguments);
absl::StatusOr<CommandResult> WriteInstrumented(const Arguments& arguments);
absl::StatusOr<CommandResult> Ops(const Arguments& arguments);
absl::StatusOr<CommandResult> RunOrBench(const Arguments& arguments);

VerifyOptions OptionsOf(const Arguments& arguments);
// An error that says so, if the model is TOSA: `what` is what only ONNX graphs do.
absl::Status RequireOnnx(const Arguments& arguments, const char* what);

}  // namespace shapeproof
