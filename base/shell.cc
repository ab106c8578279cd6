#include "base/shell.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

absl::StatusOr<std::vector<std::string>> ShellWords(const std::string& line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i], next = line[i + 1];
    // A backslash at the end joins lines in a shell, so lines that are pasted from one have it.
    if (quote == 0 && (absl::ascii_isspace(c) || (c == '\\' && i + 1 == line.size()))) {
      in_word = false;
      continue;
    }
    if (!in_word && c == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (c == '\\' && (quote == 0 || (quote == '"' && absl::StrContains("\"\\`$", next)))) {
      words.back() += line[++i];
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return absl::InvalidArgumentError("a quote is not closed");
  return words;
}

}  // namespace shapeproof
