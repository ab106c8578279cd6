#include "engine/api/smt_folder.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/held_signals.h"
#include "base/status_macros.h"
#include "engine/formats/output_file.h"
#include "engine/prove/explain/smt_script.h"
#include "engine/prove/report/report.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

// 000017-refuted-Add.broadcast.smt2
std::string FileName(size_t number, const Decided& decided) {
  std::string id = decided.obligation.id.substr(0, 80);
  std::replace_if(
      id.begin(), id.end(), [](char c) { return !absl::ascii_isalnum(c) && c != '.'; }, '_');
  return absl::StrCat(absl::Dec(number, absl::kZeroPad6), "-", OutcomeName(decided.outcome), "-",
                      id, ".smt2");
}

bool IsOurs(const std::string& name) {
  const std::vector<std::string> parts = absl::StrSplit(name, '-');
  const auto is_outcome = [&](Outcome outcome) { return parts[1] == OutcomeName(outcome); };
  return parts.size() == 3 && name.ends_with(".smt2") && parts[0].size() >= 6 &&
         std::all_of(parts[0].begin(), parts[0].end(), absl::ascii_isdigit) &&
         (is_outcome(Outcome::kProved) || is_outcome(Outcome::kRuntime) ||
          is_outcome(Outcome::kRefuted) || is_outcome(Outcome::kUnknown));
}

absl::Status WriteScripts(const fs::path& folder, const Analysis& analysis,
                          const HeldSignals& signals, std::vector<std::string>& names) {
  for (const Decided& decided : analysis.obligations) {
    if (signals.Waiting()) return absl::CancelledError("interrupted");
    const std::optional<std::string> script = SmtScript(decided);
    if (!script) continue;
    names.push_back(FileName(names.size() + 1, decided));
    SP_RETURN_IF_ERROR(WriteNewFile(folder / names.back(), *script));
  }
  for (const Analysis& other : analysis.other_choices) {
    SP_RETURN_IF_ERROR(WriteScripts(folder, other, signals, names));
  }
  return absl::OkStatus();
}

}  // namespace

// All are written aside first, so that a full disk or an interrupt leaves no part of a proof.
absl::Status WriteSmtFolder(const std::string& folder, const Analysis& analysis) {
  const HeldSignals signals;
  const fs::path aside = fs::path(folder) / absl::StrCat(".shapeproof-", getpid(), ".tmp");
  std::vector<std::string> names;
  absl::Status status;
  try {
    fs::remove_all(aside);  // Left by a process of this number that was killed.
    fs::create_directories(aside);
    status = WriteScripts(aside, analysis, signals, names);
    if (status.ok()) status = FlushNewFiles(aside);
    if (status.ok()) {
      for (const fs::path& old : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
        if (IsOurs(old.filename())) fs::remove(old);
      }
      for (const std::string& name : names) fs::rename(aside / name, fs::path(folder) / name);
    }
  } catch (const fs::filesystem_error& error) {
    status = absl::InvalidArgumentError(
        absl::StrCat(folder, ": cannot write to the folder: ", error.code().message()));
  }
  std::error_code ignored;
  fs::remove_all(aside, ignored);
  return status;
}

bool IsScriptOfSmtFolder(const std::string& folder, const std::string& path) {
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return IsOurs(real.filename()) && IsSameFile(folder, real.parent_path());
}

}  // namespace shapeproof
