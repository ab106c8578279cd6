#include "engine/api/dtype_links.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "ops/lang/interpreter.h"

namespace shapeproof {
namespace {

bool AsksForInput(const Term& condition) {
  return condition.kind() == TermKind::kMember && condition.name() == "present" &&
         condition.args()[0].kind() == TermKind::kInput;
}

class LinkReader {
 public:
  LinkReader(const Operands& operands, DTypeLinks& links)
      : operands_(operands), interpreter_(operands), links_(links) {}

  void Read(const Term& term) {
    const std::vector<Term>& args = term.args();
    bool given = false;
    int64_t begin = 0, end = 0;
    if (term.kind() == TermKind::kAnd) {
      for (const Term& part : args) Read(part);
    } else if (term.kind() == TermKind::kSaying || term.kind() == TermKind::kNamed) {
      Read(args[0]);
    } else if (term.kind() == TermKind::kIf && AsksForInput(args[0]) && Has(args[0], given)) {
      Read(args[given ? 1 : 2]);
    } else if (term.kind() == TermKind::kForAll && Has(args[1], begin) && Has(args[2], end)) {
      // Only a loop over the inputs can say anything new at each step.
      for (int64_t i = begin; i < end && i <= std::ssize(operands_.inputs); ++i) {
        interpreter_.Set(args[0], i);
        Read(args[3]);
      }
    } else if (term.kind() == TermKind::kInfix && (term.name() == "==" || term.name() == "in")) {
      Link(args[0], args[1]);
      Link(args[1], args[0]);
    }
  }

 private:
  template <typename T>
  bool Has(const Term& term, T& value) {
    return interpreter_.Evaluate(term, value).ok();
  }

  // The position of x, if the term is `x.dtype`.
  std::optional<size_t> InputOf(const Term& term) {
    const TensorInfo* tensor = nullptr;
    if (term.kind() != TermKind::kMember || term.name() != "dtype") return std::nullopt;
    if (!Has(term.args()[0], tensor)) return std::nullopt;
    const auto found = std::ranges::find(operands_.inputs, tensor);
    if (found == operands_.inputs.end()) return std::nullopt;
    return found - operands_.inputs.begin();
  }

  void Link(const Term& side, const Term& other) {
    const std::optional<size_t> input = InputOf(side);
    if (!input) return;
    if (const std::optional<size_t> equal = InputOf(other)) return links_.Tie(*input, *equal);
    if (const auto* dtype = std::get_if<DType>(&other.literal())) links_.Limit(*input, *dtype);
    if (const auto* set = std::get_if<TypeSet>(&other.literal())) links_.Limit(*input, *set);
  }

  const Operands& operands_;
  Interpreter interpreter_;
  DTypeLinks& links_;
};

}  // namespace

DTypeLinks::DTypeLinks(size_t count) : groups_(count) {
  std::iota(groups_.begin(), groups_.end(), 0);
}

DTypeLinks DTypeLinks::Of(const Rule& rule, const Operands& operands) {
  DTypeLinks links(operands.inputs.size());
  LinkReader reader(operands, links);
  for (const Constraint& requirement : rule.requirements()) {
    if (!requirement.advisory) reader.Read(requirement.term);
  }
  return links;
}

void DTypeLinks::Tie(size_t a, size_t b) {
  const size_t kept = groups_[a], merged = groups_[b];
  std::ranges::replace(groups_, merged, kept);
}

void DTypeLinks::Limit(size_t input, TypeSet allowed) { limits_.emplace_back(input, allowed); }

bool DTypeLinks::Allows(size_t input, DType dtype) const {
  return std::ranges::all_of(limits_, [&](const auto& limit) {
    return !AreTied(limit.first, input) || limit.second.Contains(dtype);
  });
}

}  // namespace shapeproof
