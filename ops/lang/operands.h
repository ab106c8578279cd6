#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/lang/datum.h"
#include "ops/lang/message.h"
#include "ops/types/attribute.h"

namespace shapeproof {

struct Categories;
struct OffsetsFacts;

// What a rule is applied to: one node, with symbolic or concrete tensors.
struct Operands {
  Tensors inputs;  // Null where left out.
  const Attributes* attributes = nullptr;
  int output_count = 1;

  // Stand-ins for the elements of a small integer input that are not tracked.
  std::function<std::optional<Exprs>(int input)> unknown_elements = nullptr;
  // A new symbol for a size that the inputs' elements decide, within bounds that can both occur.
  std::function<Expr(const std::string& name, const Expr& low, const Expr& high)> new_size =
      nullptr;
  // Whether a value lies in a range, from facts beyond its symbols' own ranges.
  std::function<bool(const Expr&, const Interval&)> stays_within = nullptr;
  // Whether obligations that are trivially true get a claim too.
  bool claim_all = false;
  // Finds what the graph shows of an input that holds the offsets of a ragged dim.
  std::function<void(int input, OffsetsFacts& facts)> trace_offsets = nullptr;
  // Whether obligations that are trivially true are only counted. Not for ragged tensors.
  bool omit_trivial = false;
  // A new symbol for a number that follows from those elements of an input that are not tracked.
  std::function<Expr(int input, const std::string& name, const Expr& low, const Expr& high)>
      new_number = nullptr;
};

// Position k of the input's last axis is checked against the k-th range, or all to the only one.
struct ElementCondition {
  int input = 0;
  Exprs low;
  Exprs high;
  bool forbidden = false;  // Elements must lie outside their range.
  // If there are any, each row of the input is all 0, or else the number of one of these wordings,
  // from 1 up, followed by the values for its $0, $1 and $2.
  std::vector<std::string> faults = {};
  // If set, each element must be one of these, and may be a float or a string. The one range then
  // spans those that are integers.
  std::shared_ptr<const Categories> categories = nullptr;

  // For a list of integers or strings that is not empty. It has no `categories` where a range says
  // it all.
  static ElementCondition Among(int input, DType dtype, const Attribute& list);
  // What the wordings say of a row that is not 0.
  std::string FaultText(const std::vector<Wide>& row) const;
};

struct Claim;

// One thing that must hold for a node to run: a requirement, or one axis of it.
struct Obligation {
  std::string id;
  Cond condition = true;
  std::optional<ElementCondition> elements = {};  // If set, it stands in place of `condition`.
  Message message = {};
  bool advisory = false;
  // `condition` as the rule wrote it. May be null.
  std::shared_ptr<const Claim> claim = nullptr;
};

inline bool EndsInFailure(const std::vector<Obligation>& list) {
  return !list.empty() && list.back().condition.IsFalse() && !list.back().advisory;
}

}  // namespace shapeproof
