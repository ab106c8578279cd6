#include "engine/prove/verify/half_steps.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/status_macros.h"
#include "engine/prove/verify/analyzer.h"
#include "engine/prove/verify/deciding_policy.h"
#include "ops/shapes/chain.h"

namespace shapeproof {
namespace {

absl::StatusOr<Analysis> AnalyzeInF32(const Graph& graph, const DomainFlags& flags,
                                      const DomainPart& part, Z3Backend& z3) {
  Analysis analysis;
  DecidingPolicy policy(false, nullptr, HalfArithmetic::kInF32);
  SP_RETURN_IF_ERROR(Analyze(graph, flags, part, policy, z3, analysis));
  return analysis;
}

// All that a later node can read of its sizes and integers.
Exprs IntegersOf(const TensorInfo& x) {
  Exprs all = x.shape.value_or(Exprs{Expr::Overflow()});
  if (const std::optional<Exprs>& elements = x.contents.elements) {
    all.insert(all.end(), elements->begin(), elements->end());
  }
  for (const Bounds& one : x.contents.each) all.insert(all.end(), {one.low, one.high});
  all.insert(all.end(), {x.bounds().low, x.bounds().high});
  return all;
}

bool DiffersInF32(SymbolicState& state, const Node& node, const Rule& rule,
                  const std::vector<TensorInfo>& outputs) {
  const auto computes_halves = [](const AbstractValue& value) {
    return ComputedInF32(value.tensor).has_value();
  };
  if (!state.AnyInput(node, computes_halves)) return false;
  std::deque<TensorInfo> widened;
  Operands operands = state.OperandsOf(node);
  for (const TensorInfo*& input : operands.inputs) {
    std::optional<Contents> contents = input != nullptr ? ComputedInF32(*input) : std::nullopt;
    if (contents) input = &widened.emplace_back(TensorInfo{input->dtype, input->shape, *contents});
  }
  // No new symbols: a size that needs one counts as another.
  operands.unknown_elements = nullptr;
  operands.new_size = nullptr;
  operands.new_number = nullptr;
  const auto same = [](const TensorInfo& a, const TensorInfo& b) {
    return std::ranges::equal(IntegersOf(a), IntegersOf(b), std::mem_fn(&Expr::Is));
  };
  return !std::ranges::equal(Instantiate(rule, operands).outputs, outputs, same);
}

// A float with a range is finite. Of the others, only an infinity is taken to the greatest integer.
bool MayCastInfinity(const TensorInfo& from, const TensorInfo& to) {
  if (!IsFloat(from.dtype) || (to.dtype != DType::kI32 && to.dtype != DType::kI64) ||
      FloatRangeOf(from)) {
    return false;
  }
  const auto reaches = [&](const Bounds& bounds) {
    return bounds.low.range().low > RangeOf(to.dtype).low &&
           bounds.high.range().high == RangeOf(to.dtype).high;
  };
  return reaches(to.bounds()) || std::ranges::any_of(to.contents.each, reaches);
}

void CastInfinityToLeast(TensorInfo& x) {
  const Interval any = RangeOf(x.dtype);
  Contents contents = {.chain = Chain::Start()};
  if (std::optional<Exprs> elements = x.contents.elements) {
    for (Expr& element : *elements) element = Select(element == any.high, any.low, element);
    contents = Contents::Of(*std::move(elements));
  } else {
    const Bounds had = x.bounds();
    contents.bounds = {Select(had.high == any.high, any.low, had.low), had.high};
  }
  x.contents = std::move(contents);
}

}  // namespace

void ReviseHalves(SymbolicState& state, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    if (std::optional<Contents> contents = ComputedInF32(state[id].tensor)) {
      const bool is_known = state.half_arithmetic == HalfArithmetic::kInF32;
      state.Refine(id).contents = is_known ? *std::move(contents) : Contents();
    }
  }
}

void NoteHalves(SymbolicState& state, const Node& node, const Rule& rule,
                std::vector<TensorInfo>& outputs) {
  const auto is_tracked_float = [](const AbstractValue& value) {
    const Contents& contents = value.tensor.contents;
    return contents.floats || (contents.chain && IsFloat(value.tensor.dtype));
  };
  if (rule.reads_only_shapes() || !state.AnyInput(node, is_tracked_float)) return;
  bool& relies = state.analysis.relies_on_halves;
  if (node.inputs[0] != kNoValue && MayCastInfinity(state[node.inputs[0]].tensor, outputs[0])) {
    relies = true;
    if (state.half_arithmetic == HalfArithmetic::kInF32) CastInfinityToLeast(outputs[0]);
  }
  const bool gives_only_floats = rule.is_elementwise() && IsFloat(outputs[0].dtype);
  if (!relies && !gives_only_floats) relies = DiffersInF32(state, node, rule, outputs);
}

absl::Status CompareWithHalvesInF32(const Graph& graph, const DomainFlags& flags,
                                    const DomainPart& part, Z3Backend& z3, Analysis& analysis) {
  std::vector<Finding>& findings = analysis.findings;
  if (analysis.verdict == Verdict::kProved || analysis.verdict == Verdict::kGuarded) {
    SP_ASSIGN_OR_RETURN(const Analysis other, AnalyzeInF32(graph, flags, part, z3));
    const auto found = std::ranges::find_if(other.findings, [&](const Finding& one) {
      return std::ranges::none_of(findings, [&](const Finding& own) {
        return own.at == one.at && own.outcome == Outcome::kRuntime && one.outcome == own.outcome;
      });
    });
    if (found == other.findings.end()) return absl::OkStatus();
    const bool is_checked = found->outcome == Outcome::kRuntime;
    findings.push_back(FindingAt(found->at, is_checked ? Outcome::kRuntime : Outcome::kUnknown,
                                 found->constraint,
                                 "it holds by the specification, but may fail in ONNX Runtime, "
                                 "which rounds or overflows f16 in another way"));
    analysis.contract.exact = false;
    analysis.verdict = analysis.VerdictOfFindings();
    return absl::OkStatus();
  }
  const auto runs_in_f32 = [&](const Finding& one) {
    if (!one.counterexample) return false;
    const DimSizes& dims = one.counterexample->dims;
    const absl::StatusOr<Analysis> other =
        AnalyzeInF32(graph, flags, {part.dtypes, {dims.begin(), dims.end()}, part.coverage}, z3);
    return other.ok() && other->verdict != Verdict::kInvalid;
  };
  const auto found = std::ranges::find_if(findings, runs_in_f32);
  if (found == findings.end()) return absl::OkStatus();
  // The last finding of an invalid graph stays its fault.
  findings.insert(found,
                  FindingAt(found->at, Outcome::kWarning, "half_rounding",
                            "it fails as each step is rounded to f16 or bf16; ONNX Runtime's "
                            "CPU provider keeps such steps in f32, and may run it"));
  return absl::OkStatus();
}

}  // namespace shapeproof
