#include "engine/api/stored_domain.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/onnx_metadata.h"

namespace shapeproof {
namespace {

constexpr const char* kKey = "shapeproof.domain";

struct Flag {
  std::string_view prefix;
  std::vector<std::string> DomainFlags::*list;
};
constexpr Flag kFlags[] = {{"--dim ", &DomainFlags::dims},
                           {"--assume ", &DomainFlags::assumptions},
                           {"--values ", &DomainFlags::values}};

}  // namespace

absl::StatusOr<DomainFlags> ReadStoredDomain(std::string_view model) {
  SP_ASSIGN_OR_RETURN(const MetadataSplit split, SplitMetadata(model, kKey));
  const std::string text(split.value.value_or(""));
  DomainFlags flags;
  for (const absl::string_view written : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::string line(absl::StripAsciiWhitespace(written));
    const Flag* flag = std::ranges::find_if(
        kFlags, [&](const Flag& known) { return line.starts_with(known.prefix); });
    if (flag == std::end(kFlags)) {
      return Malformed("the metadata ", kKey, " has the line '", line,
                       "', which is not --dim, --assume or --values");
    }
    (flags.*flag->list).push_back(line.substr(flag->prefix.size()));
  }
  return flags;
}

absl::StatusOr<std::string> WithStoredDomain(std::string model, const DomainFlags& flags) {
  std::string text;
  for (const auto& [prefix, list] : kFlags) {
    for (const std::string& item : flags.*list) text.append(prefix).append(item).append("\n");
  }
  if (text.empty()) return model;
  return WithMetadata(model, kKey, text);
}

void AddStoredDomain(const DomainFlags& stored, DomainFlags& flags) {
  for (const auto& [prefix, list] : kFlags) {
    (flags.*list).insert((flags.*list).begin(), (stored.*list).begin(), (stored.*list).end());
  }
}

}  // namespace shapeproof
