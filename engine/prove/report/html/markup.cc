#include "engine/prove/report/html/markup.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace shapeproof::html {

Markup::Markup(const std::string& text)
    : source_(absl::StrReplaceAll(
          Printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})) {}

Markup Markup::Trusted(std::string_view source) {
  Markup markup;
  markup.source_ = source;
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Markup operator+(Markup first, const Markup& second) {
  first += second;
  return first;
}

Markup Element(const std::string& tag, const Markup& content, const MarkupAttributes& attributes) {
  const std::string name = tag.substr(0, tag.find(' '));
  std::string source = "<" + name;
  if (name != tag) absl::StrAppend(&source, " class=\"", tag.substr(name.size() + 1), "\"");
  for (const auto& [key, value] : attributes) {
    absl::StrAppend(&source, " ", key, "=\"", Markup(value).source(), "\"");
  }
  absl::StrAppend(&source, ">", content.source(), "</", name, ">");
  return Markup::Trusted(source);
}

}  // namespace shapeproof::html
