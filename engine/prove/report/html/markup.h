#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace shapeproof::html {

// A piece of HTML or SVG. Every string that becomes one is escaped on the way, so text from a model
// cannot turn into markup.
class Markup {
 public:
  Markup() = default;
  // NOLINTBEGIN(google-explicit-constructor): text is what a page is made of.
  Markup(const std::string& text);
  Markup(const char* text) : Markup(std::string(text)) {}
  // NOLINTEND(google-explicit-constructor)
  // Only for our own literals.
  static Markup Trusted(std::string_view source);

  Markup& operator+=(const Markup& more);
  const std::string& source() const { return source_; }
  bool empty() const { return source_.empty(); }

 private:
  std::string source_;
};

Markup operator+(Markup first, const Markup& second);

using MarkupAttributes = std::vector<std::pair<const char*, std::string>>;

// `tag` may be followed by classes: "p note small".
Markup Element(const std::string& tag, const Markup& content,
               const MarkupAttributes& attributes = {});

}  // namespace shapeproof::html
