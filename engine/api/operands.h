// Turns what a builder's caller writes into values of the graph.
#pragma once

#include <source_location>
#include <variant>
#include <vector>

#include "engine/api/draft.h"
#include "engine/api/dtype_links.h"
#include "engine/api/literal.h"

namespace shapeproof {

struct api::Operand::State {
  std::variant<std::monostate, Value, shapeproof::Literal, Term, std::vector<Operand>> content;
  std::source_location at = {};  // Of a Value.
};

// Null if it is something else.
template <typename T>
const T* As(const api::Operand& operand) {
  return std::get_if<T>(&Access::StateOf(operand).content);
}

// A dtype for each operand. A literal takes that of a tensor which it is tied to. With none, tied
// literals take the most usual dtype that is allowed and suits the widest of them.
std::vector<DType> ChooseDTypes(const std::vector<api::Operand>& operands, const DTypeLinks& links);

// Adds the constants and nodes that it needs. kNoValue if it is left out.
ValueId Lower(Draft& draft, const api::Operand& operand, DType dtype, const api::Location& at);
// Both steps.
std::vector<ValueId> LowerAll(Draft& draft, const std::vector<api::Operand>& operands,
                              const DTypeLinks& links, const api::Location& at);

}  // namespace shapeproof
