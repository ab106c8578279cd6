#include "engine/formats/model_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx/reader.h"

namespace shapeproof {

bool IsMlirFile(const std::string& path) {
  constexpr std::array<std::string_view, 11> kStarts = {
      kMlirBytecodeMagic, "//",      "module",  "builtin.", "func.", "tosa.",
      "\"builtin.",       "\"func.", "\"tosa.", "#",        "!"};
  if (path.ends_with(".mlir") || path.ends_with(".mlirbc")) return true;
  constexpr size_t kHeadBytes = 4096;
  const absl::StatusOr<std::shared_ptr<const InputFile>> file = InputFile::Open(path);
  if (!file.ok()) return false;
  std::string head(std::min((*file)->size(), kHeadBytes), '\0');
  if (!(*file)->Read(0, head.size(), head.data()).ok()) return false;
  std::string_view text = head;
  // Space, and the bytes of a byte-order mark.
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xef\xbb\xbf"), text.size()));
  return std::any_of(kStarts.begin(), kStarts.end(),
                     [&](std::string_view start) { return text.starts_with(start); });
}

absl::StatusOr<TosaGraph> ReadTosaFile(const std::string& path, const TosaOptions& options) {
  SP_ASSIGN_OR_RETURN(auto file, Within(path, ModelFile::Whole(path)));
  return ReadTosa(std::move(file), path, options);
}

absl::Status RefuseTosaOptions(const TosaOptions& options) {
  const bool has_none = options.profiles.empty() && options.extensions.empty() &&
                        options.level.empty() && options.function.empty();
  if (has_none) return absl::OkStatus();
  return Malformed("--profile, --extension, --level and --function are for TOSA, not for ONNX");
}

// Only that reader declares types that bind.
bool IsTosa(const Graph& graph) {
  return !graph.values.empty() && graph.values[0].declared.is_binding;
}

}  // namespace shapeproof
