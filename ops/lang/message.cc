#include "ops/lang/message.h"

#include "solver/printer.h"

namespace shapeproof {
namespace {

constexpr int64_t kMaxPrintedSize = 2000;

std::string FormulaText(const Expr& formula) {
  const bool is_long = formula.node() != nullptr && formula.node()->tree_size > kMaxPrintedSize;
  return is_long ? "a formula too long to show" : ToString(formula);
}

}  // namespace

Message::Message(const std::string& format, const std::vector<Datum>& values) {
  size_t from = 0;
  for (const Datum& value : values) {
    const size_t hole = format.find("{}", from);
    if (hole == std::string::npos) break;
    pieces_.emplace_back(format.substr(from, hole - from));
    Append(value);
    from = hole + 2;
  }
  pieces_.emplace_back(format.substr(from));
}

void Message::Append(const Datum& value) {
  if (const auto* number = std::get_if<Expr>(&value)) {
    pieces_.emplace_back(*number);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    pieces_.emplace_back(*text);
  } else if (const auto* list = std::get_if<Exprs>(&value)) {
    pieces_.emplace_back("[");
    for (size_t i = 0; i < list->size(); ++i) {
      if (i > 0) pieces_.emplace_back(", ");
      pieces_.emplace_back((*list)[i]);
    }
    pieces_.emplace_back("]");
  } else {
    pieces_.emplace_back(ToString(value));
  }
}

std::string Message::Text() const {
  return Text([](const Expr& formula) { return formula; });
}

std::string Message::Text(const std::function<Expr(const Expr&)>& value_of) const {
  std::string text;
  for (const auto& piece : pieces_) {
    const auto* number = std::get_if<Expr>(&piece);
    text += number != nullptr ? FormulaText(value_of(*number)) : std::get<std::string>(piece);
  }
  return text;
}

}  // namespace shapeproof
