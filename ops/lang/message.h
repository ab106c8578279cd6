#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "ops/lang/datum.h"

namespace shapeproof {

// Text with expressions in it, so that one message reads as formulas in a report and as numbers
// when a run is refused.
class Message {
 public:
  Message() = default;
  // Each {} in `format` takes the next of `values`. A string goes in as it is.
  Message(const std::string& format, const std::vector<Datum>& values);

  std::string Text() const;
  std::string Text(const std::function<Expr(const Expr&)>& value_of) const;

 private:
  void Append(const Datum& value);

  std::vector<std::variant<std::string, Expr>> pieces_;
};

}  // namespace shapeproof
