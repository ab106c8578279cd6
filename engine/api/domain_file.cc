#include "engine/api/domain_file.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/shell.h"
#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/input_file.h"

namespace shapeproof {
namespace {

using Words = std::vector<std::string>;

absl::Status AddFlag(const std::string& flag, const std::string& value, DomainFlags& domain,
                     TosaOptions& tosa) {
  const std::map<std::string, Words*> lists = {
      {"--dim", &domain.dims},     {"--assume", &domain.assumptions}, {"--values", &domain.values},
      {"--dtype", &domain.dtypes}, {"--rank", &domain.ranks},         {"--shape", &domain.shapes}};
  if (const auto list = lists.find(flag); list != lists.end()) {
    list->second->push_back(value);
  } else if (flag == "--profile" || flag == "--extension") {
    for (const absl::string_view name : absl::StrSplit(value, ',', absl::SkipEmpty())) {
      (flag == "--profile" ? tosa.profiles : tosa.extensions).emplace_back(name);
    }
  } else if (flag == "--level" || flag == "--function") {
    std::string& setting = flag == "--level" ? tosa.level : tosa.function;
    if (setting.empty()) setting = value;
  } else {
    return Malformed("'", flag,
                     "' cannot be here; a domain file holds flags such as --dim seq=1..512");
  }
  return value.empty() ? Malformed(flag, " needs a value on the same line") : absl::OkStatus();
}

absl::Status AddLine(const std::string& line, DomainFlags& domain, TosaOptions& tosa) {
  SP_ASSIGN_OR_RETURN(const Words words, ShellWords(line));
  for (size_t i = 0; i < words.size(); ++i) {
    std::pair<std::string, std::string> flag = absl::StrSplit(words[i], absl::MaxSplits('=', 1));
    if (flag.first == words[i] && i + 1 < words.size()) flag.second = words[++i];
    SP_RETURN_IF_ERROR(AddFlag(flag.first, flag.second, domain, tosa));
  }
  return absl::OkStatus();
}

}  // namespace

std::string DomainFileBeside(const std::string& model) {
  const auto beside = std::filesystem::path(model).replace_extension(".domain");
  std::error_code ignored;
  return beside != model && std::filesystem::exists(beside, ignored) ? beside : "";
}

absl::Status AddDomainFile(const std::string& path, DomainFlags& domain, TosaOptions& tosa) {
  SP_ASSIGN_OR_RETURN(const std::string contents, Within(path, ReadWholeFile(path)));
  absl::string_view text = contents;
  if (std::ranges::count(text, '\0') > 0) return Within(path, Malformed("it is not UTF-8 text"));
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string place = absl::StrCat(path, ":", ++number);
    // Taking a lone CR for a space would let a comment swallow the lines after it.
    for (const absl::string_view part : absl::StrSplit(line, '\r')) {
      SP_RETURN_IF_ERROR(Within(place, AddLine(std::string(part), domain, tosa)));
    }
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
