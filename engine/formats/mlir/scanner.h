#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/formats/mlir/syntax.h"

namespace shapeproof::mlir {

// A file's text, with its lines.
class Source {
 public:
  Source(std::string path, std::string_view text);

  const std::string& path() const { return path_; }
  std::string_view text() const { return text_; }
  std::string_view Of(Span span) const { return text_.substr(span.begin, span.end - span.begin); }
  size_t OffsetOf(std::string_view part) const { return part.data() - text_.data(); }
  size_t start() const { return line_starts_[0]; }  // After any byte-order mark.

  int LineOf(size_t at) const;
  // The rest of the line, cut short if it is long.
  std::string_view LineFrom(size_t at) const;
  // "path:line:column: message", with the line and a caret as its excerpt.
  absl::Status Error(size_t at, const std::string& message) const;

 private:
  std::string path_;
  std::string_view text_;
  std::vector<size_t> line_starts_;
};

// Reads tokens, and skips the space and comments before each. The first failure is kept, and the
// scanner is then at the end of the text, so that a parser need not test each step.
class Scanner {
 public:
  Scanner(const Source& source, size_t at) : source_(source), text_(source.text()), at_(at) {}

  const Source& source() const { return source_; }
  const absl::Status& status() const { return status_; }
  void Fail(size_t at, const std::string& message);
  void FailExpecting(const std::string& what);

  size_t Here();                             // Where the next token starts.
  size_t Behind() const { return behind_; }  // Where the last one ended.
  void MoveTo(size_t at) { at_ = behind_ = status_.ok() ? at : text_.size(); }
  bool AtEnd() { return Here() == text_.size(); }
  char Peek() { return AtEnd() ? '\0' : text_[at_]; }
  std::string_view PeekWord();

  bool Eat(std::string_view marks);
  bool EatWord(std::string_view word);
  void Expect(std::string_view marks);

  // Letters, digits and `_$.`. Empty if there is none.
  std::string_view Word();
  // A word that starts with `sigil` and may have `-` in it. The sigil is part of what is returned.
  std::string_view Name(char sigil);
  // As it is written, with its sign.
  std::string_view Number();
  int64_t Integer();
  // Decimal digits alone, so that `0x4` is not one number.
  int64_t Count();
  // Between the quotes, with its escapes.
  std::string_view RawString();
  std::string String();
  std::string WordOrString();
  // Skips from an opening bracket to its partner, and gives what lies between.
  Span Bracketed();

  // Reads `item, item, ...` and then `close`.
  template <typename Read>
  void ListUntil(std::string_view close, const Read& read) {
    if (Eat(close)) return;
    do {
      read();
    } while (Eat(","));
    Expect(close);
  }

 private:
  std::string_view Take(size_t length);

  const Source& source_;
  std::string_view text_;
  size_t at_;
  size_t behind_ = 0;
  absl::Status status_;
};

// -1 for another character.
int HexDigit(char c);

}  // namespace shapeproof::mlir
