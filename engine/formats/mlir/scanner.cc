#include "engine/formats/mlir/scanner.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "engine/formats/errors.h"

namespace shapeproof::mlir {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
// A constant can make a line megabytes long.
constexpr size_t kMaxBefore = 100;
constexpr size_t kMaxAfter = 200;

bool Continues(char c) { return (c & 0xc0) == 0x80; }  // Of UTF-8.
bool EndsLine(char c) { return c == '\n' || c == '\r'; }

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '.' || (c & 0x80) != 0;
}

size_t CountCharacters(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), Continues);
}

}  // namespace

int HexDigit(char c) {
  if (!absl::ascii_isxdigit(c)) return -1;
  return absl::ascii_isdigit(c) ? c - '0' : absl::ascii_tolower(c) - 'a' + 10;
}

Source::Source(std::string path, std::string_view text)
    : path_(std::move(path)),
      text_(text),
      line_starts_{text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0} {
  const char ending = text.find('\n') != std::string_view::npos ? '\n' : '\r';
  for (size_t at = 0; (at = text.find(ending, at)) != std::string_view::npos;) {
    line_starts_.push_back(++at);
  }
}

int Source::LineOf(size_t at) const {
  return static_cast<int>(std::upper_bound(line_starts_.begin() + 1, line_starts_.end(), at) -
                          line_starts_.begin());
}

std::string_view Source::LineFrom(size_t at) const {
  size_t end = std::min(text_.size(), at + kMaxAfter);
  while (end > at && end < text_.size() && Continues(text_[end])) --end;
  const std::string_view rest = Of({at, end});
  return rest.substr(0, std::min(rest.find('\n'), rest.find('\r')));
}

absl::Status Source::Error(size_t at, const std::string& message) const {
  // The end of the file is shown after its last word.
  if (at == text_.size()) {
    while (at > start() && absl::ascii_isspace(text_[at - 1])) --at;
  }
  const int line = LineOf(at);
  const size_t line_start = line_starts_[line - 1];
  size_t shown = std::max(line_start, at - std::min(at, kMaxBefore));
  while (shown < at && Continues(text_[shown])) ++shown;
  std::string excerpt = std::string(Of({shown, at})) + std::string(LineFrom(at));
  std::replace(excerpt.begin(), excerpt.end(), '\t', ' ');
  return WithExcerpt(
      Malformed(path_, ":", line, ":", CountCharacters(Of({line_start, at})) + 1, ": ", message),
      absl::StrCat(excerpt, "\n", std::string(CountCharacters(Of({shown, at})), ' '), "^"));
}

void Scanner::Fail(size_t at, const std::string& message) {
  if (status_.ok()) status_ = source_.Error(at, message);
  MoveTo(text_.size());
}

void Scanner::FailExpecting(const std::string& what) {
  Fail(Here(), absl::StrCat("expected ", what, AtEnd() ? ", but the file ends" : ""));
}

size_t Scanner::Here() {
  while (at_ < text_.size()) {
    if (absl::ascii_isspace(text_[at_])) {
      ++at_;
    } else if (text_[at_] == '/' && text_.substr(at_).starts_with("//")) {
      at_ = std::find_if(text_.begin() + at_, text_.end(), EndsLine) - text_.begin();
    } else {
      break;
    }
  }
  return at_;
}

std::string_view Scanner::Take(size_t length) {
  const std::string_view taken = text_.substr(at_, length);
  if (length > 0) MoveTo(at_ + length);
  return taken;
}

std::string_view Scanner::PeekWord() {
  size_t end = Here();
  while (end < text_.size() && IsWordCharacter(text_[end])) ++end;
  return text_.substr(at_, end - at_);
}

bool Scanner::Eat(std::string_view marks) {
  return Peek() == marks[0] && text_.substr(at_).starts_with(marks) && !Take(marks.size()).empty();
}

bool Scanner::EatWord(std::string_view word) { return PeekWord() == word && Eat(word); }

void Scanner::Expect(std::string_view marks) {
  if (!Eat(marks)) FailExpecting(absl::StrCat("'", std::string(marks), "'"));
}

std::string_view Scanner::Word() { return Take(PeekWord().size()); }

std::string_view Scanner::Name(char sigil) {
  size_t end = Here() + 1;
  const auto goes_on = [&] {
    return IsWordCharacter(text_[end]) || (text_[end] == '-' && text_.substr(end, 2) != "->");
  };
  while (end < text_.size() && goes_on()) ++end;
  if (Peek() == sigil && end > at_ + 1) return Take(end - at_);
  FailExpecting(std::string("a name that starts with ") + sigil);
  return Take(0);
}

std::string_view Scanner::Number() {
  size_t end = Here() + (Peek() == '-' ? 1 : 0);
  if (end >= text_.size() || !absl::ascii_isdigit(text_[end])) {
    FailExpecting("a number");
    return Take(0);
  }
  const auto goes_on = [&] {
    const char c = text_[end];
    return absl::ascii_isalnum(c) || c == '.' ||
           ((c == '+' || c == '-') && absl::ascii_tolower(text_[end - 1]) == 'e');
  };
  while (end < text_.size() && goes_on()) ++end;
  return Take(end - at_);
}

int64_t Scanner::Integer() {
  const size_t at = Here();
  const std::string_view number = Number();
  const bool is_hex = number.starts_with("0x");
  const char* const last = number.data() + number.size();
  int64_t value = 0;
  const auto [end, error] =
      std::from_chars(number.data() + (is_hex ? 2 : 0), last, value, is_hex ? 16 : 10);
  if (error != std::errc() || end != last) Fail(at, "expected an integer of 64 bits");
  return value;
}

int64_t Scanner::Count() {
  int64_t value = 0;
  const char* const first = text_.data() + Here();
  const auto [end, error] = std::from_chars(first, text_.data() + text_.size(), value);
  if (error == std::errc() && *first != '-') {
    Take(end - first);
    return value;
  }
  FailExpecting("a size from 0 to 2^63 - 1");
  return 0;
}

std::string_view Scanner::RawString() {
  const size_t open = Here();
  Expect("\"");
  for (size_t close = at_; (close = text_.find('"', close)) != std::string_view::npos; ++close) {
    const size_t backslashes = close - 1 - text_.find_last_not_of('\\', close - 1);
    if (backslashes % 2 == 1) continue;
    const std::string_view inside = source_.Of({open + 1, close});
    if (inside.find('\n') != std::string_view::npos) break;
    MoveTo(close + 1);
    return inside;
  }
  Fail(open, "the string does not end on its line");
  return Take(0);
}

std::string Scanner::String() {
  const std::string_view raw = RawString();
  std::string text;
  for (size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\\') {
      text += raw[i];
    } else if (i + 2 < raw.size() && HexDigit(raw[i + 1]) >= 0 && HexDigit(raw[i + 2]) >= 0) {
      text += static_cast<char>(HexDigit(raw[i + 1]) * 16 + HexDigit(raw[i + 2]));
      i += 2;
    } else {
      ++i;
      text += raw[i] == 'n' ? '\n' : raw[i] == 't' ? '\t' : raw[i];
    }
  }
  return text;
}

std::string Scanner::WordOrString() {
  if (Peek() == '"') return String();
  if (PeekWord().empty()) FailExpecting("a name");
  return std::string(Word());
}

Span Scanner::Bracketed() {
  constexpr std::string_view kOpening = "<([{", kClosing = ">)]}";
  const size_t open = Here();
  std::string closers;
  do {
    const char c = Peek();
    if (AtEnd()) {
      Fail(open, "this bracket is never closed");
      return {};
    }
    if (c == '"') {
      RawString();
    } else if (const size_t kind = kOpening.find(c); kind != std::string_view::npos) {
      closers += kClosing[kind];
      Take(1);
    } else if (!closers.empty() && c == closers.back()) {
      closers.pop_back();
      Take(1);
    } else if (closers.empty() || (c != '>' && kClosing.find(c) != std::string_view::npos)) {
      FailExpecting(closers.empty() ? "a bracket" : std::string{'\'', closers.back(), '\''});
    } else if (Word().empty() && !Eat("->")) {
      Take(1);
    }
  } while (!closers.empty());
  return status_.ok() ? Span{open + 1, behind_ - 1} : Span();
}

}  // namespace shapeproof::mlir
