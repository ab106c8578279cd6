#include "base/shell.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace shapeproof {

std::string ShellLine(const std::vector<std::string>& words) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+=.,/:").find(c) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    line += !word.empty() && std::all_of(word.begin(), word.end(), plain)
                ? word
                : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  }
  return line;
}

}  // namespace shapeproof
