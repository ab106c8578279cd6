#include "ops/shapes/chain.h"

#include <algorithm>
#include <map>

#include "ops/shapes/contents.h"
#include "ops/shapes/exact_float.h"
#include "ops/shapes/partial.h"

namespace shapeproof {
namespace {

constexpr int kMaxLength = 32;

Contents Step(const std::string& op, const Tensors& inputs, DType result) {
  const bool integral =
      std::ranges::all_of(inputs, [](const TensorInfo* x) { return IsIntegral(x->dtype); });
  if (op != "Cast") return integral ? IntegerStep(op, inputs) : FloatStep(op, inputs);
  return integral && IsIntegral(result) ? IntegerCast(*inputs[0], result)
                                        : FloatCast(*inputs[0], result);
}

TensorInfo Summary(const TensorInfo& x) {
  TensorInfo summary = {x.dtype, Exprs(), {.chain = x.contents.chain}};
  if (IsIntegral(x.dtype)) {
    summary.contents.bounds = SomeOf(x).bounds;
  } else if (!summary.contents.chain) {
    summary.contents.chain = Chain::Start(FloatRangeOf(x));
  }
  return summary;
}

Contents Remembered(const std::string& op, const Tensors& inputs, Contents contents) {
  Chain chain = {op};
  if (contents.chain) chain.range = contents.chain->range;
  for (const TensorInfo* input : inputs) {
    chain.operands.push_back(Summary(*input));
    chain.computes_halves |= op != "Cast" && IsHalf(input->dtype);
    if (const auto& before = input->contents.chain) {
      chain.length = std::max(chain.length, before->length + 1);
      chain.computes_halves |= before->computes_halves && !IsIntegral(input->dtype);
    }
  }
  // Ends that occur among integers also occur among the floats that they become.
  if (op == "Cast" && IsIntegral(inputs[0]->dtype)) {
    chain.operands[0].contents.bounds = inputs[0]->bounds();
  }
  contents.chain = chain.length > kMaxLength ? Chain::Start(chain.range)
                                             : std::make_shared<Chain>(std::move(chain));
  return contents;
}

// What is known of tensors at the positions where a condition has one outcome.
class Case {
 public:
  Case(const TensorInfo& condition, bool outcome) { Learn(condition, outcome); }

  TensorInfo Narrowed(const TensorInfo& x) {
    const Chain* chain = x.contents.chain.get();
    if (chain == nullptr) return x;
    if (const auto done = narrowed_.find(chain); done != narrowed_.end()) return done->second;
    TensorInfo result = Retaken(x, *chain);
    if (const auto limit = limits_.find(chain); limit != limits_.end()) {
      result.contents.bounds = Overlap(result.bounds(), limit->second);
    }
    return narrowed_[chain] = std::move(result);
  }

 private:
  static Bounds Overlap(const Bounds& a, const Bounds& b) {
    return {Max(a.low, b.low), Min(a.high, b.high)};
  }

  void Limit(const TensorInfo& x, const Bounds& bounds) {
    if (!x.contents.chain) return;
    Bounds& limit = limits_.try_emplace(x.contents.chain.get(), bounds).first->second;
    limit = Overlap(limit, bounds);
  }

  // a + gap <= b
  void LearnOrder(const TensorInfo& a, const TensorInfo& b, int gap) {
    Limit(a, {a.bounds().low, b.bounds().high - gap});
    Limit(b, {a.bounds().low + gap, b.bounds().high});
  }

  void Learn(const TensorInfo& condition, bool outcome) {
    const Chain* chain = condition.contents.chain.get();
    if (chain == nullptr || limits_.contains(chain)) return;
    Limit(condition, {outcome ? 1 : 0, outcome ? 1 : 0});
    if (chain->operands.empty() || !IsIntegral(chain->operands[0].dtype)) return;
    const std::string& op = chain->op;
    const TensorInfo& a = chain->operands.front();
    const TensorInfo& b = chain->operands.back();
    if (op == "Not" || (op == "Cast" && a.dtype == DType::kBool)) {
      Learn(a, op == "Not" ? !outcome : outcome);
    } else if (op == (outcome ? "And" : "Or")) {
      Learn(a, outcome);
      Learn(b, outcome);
    } else if (op == "Equal" && outcome) {
      LearnOrder(a, b, 0);
      LearnOrder(b, a, 0);
    } else if (op == "Equal") {
      // Only an end of a's range can be ruled out.
      const auto is_b = [&](const Expr& end) {
        return Select(b.bounds().low == end && b.bounds().high == end, 1, 0);
      };
      const Bounds had = a.bounds();
      Limit(a, {had.low + is_b(had.low), had.high - is_b(had.high)});
    } else if (op.starts_with("Less") || op.starts_with("Greater")) {
      const bool rising = op.starts_with("Less") == outcome;
      LearnOrder(rising ? a : b, rising ? b : a, op.ends_with("OrEqual") == outcome ? 0 : 1);
    }
  }

  TensorInfo Retaken(const TensorInfo& x, const Chain& chain) {
    if (chain.operands.empty()) return x;
    std::vector<TensorInfo> operands;
    Tensors inputs;
    operands.reserve(chain.operands.size());
    inputs.reserve(chain.operands.size());
    for (const TensorInfo& operand : chain.operands) {
      inputs.push_back(&operands.emplace_back(Narrowed(operand)));
    }
    const Contents again = Step(chain.op, inputs, x.dtype);
    if (!IsIntegral(x.dtype)) return again.chain ? TensorInfo{x.dtype, Exprs(), again} : x;
    // Bounds say nothing of a result that may have wrapped.
    const Interval any = RangeOf(x.dtype);
    if (!again.bounds || again.bounds->low.range().low < any.low ||
        again.bounds->high.range().high > any.high) {
      return x;
    }
    return {x.dtype, Exprs(), Contents::Within(Overlap(*again.bounds, x.bounds()))};
  }

  std::map<const Chain*, Bounds> limits_;
  std::map<const Chain*, TensorInfo> narrowed_;
};

// Bounds on Where's result, with each side bounded only where it is chosen.
Contents ChosenByCases(const Tensors& inputs) {
  const TensorInfo condition = Summary(*inputs[0]);
  const TensorInfo yes = Case(condition, true).Narrowed(Summary(*inputs[1]));
  const TensorInfo no = Case(condition, false).Narrowed(Summary(*inputs[2]));
  Contents contents = IntegerStep("Where", {&condition, &yes, &no});
  // A side's bounds may cross, where it is never chosen.
  if (contents.bounds) contents.bounds->attained = contents.bounds->low.Is(contents.bounds->high);
  return contents;
}

bool IsUnknownFloat(const TensorInfo* x) {
  return !IsIntegral(x->dtype) && !x->contents.chain && !x->contents.floats && x->stored == nullptr;
}

}  // namespace

std::shared_ptr<const Chain> Chain::Start(std::optional<FloatRange> range) {
  return std::make_shared<Chain>(Chain{.op = "", .range = range});
}

std::shared_ptr<const Chain> Chain::MovedFrom(const TensorInfo& x, bool all) {
  const Chain& before = *x.contents.chain;
  if (before.length >= kMaxLength) return Start(before.range);
  return std::make_shared<Chain>(Chain{.op = "",
                                       .range = before.range,
                                       .length = before.length + 1,
                                       .moved = std::make_shared<TensorInfo>(Summary(x)),
                                       .moved_all = all,
                                       .computes_halves = before.computes_halves});
}

Contents Computed(const std::string& op, const Tensors& inputs) {
  const bool picks = op == "Where" && inputs[0]->contents.elements;
  if (!picks && std::any_of(inputs.begin(), inputs.end(), IsUnknownFloat)) return {};
  Contents contents = Step(op, inputs, inputs.back()->dtype);
  if (op == "Where" && contents.bounds && !contents.bounds->attained && !contents.elements) {
    contents = WithElementBounds(ChosenByCases(inputs), std::move(contents.each));
  }
  return Remembered(op, inputs, std::move(contents));
}

Contents Converted(const TensorInfo& x, DType to) {
  if (IsUnknownFloat(&x)) return {};
  return Remembered("Cast", {&x}, Step("Cast", {&x}, to));
}

Contents Clipped(const Tensors& inputs) {
  TensorInfo result = *inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    result.contents = Computed(i == 1 ? "Max" : "Min", {&result, inputs[i]});
    result.stored = nullptr;
  }
  return result.contents;
}

}  // namespace shapeproof
