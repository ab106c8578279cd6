#include "engine/prove/verify/collected_constraints.h"

#include "base/status_macros.h"
#include "engine/prove/verify/analyzer.h"
#include "engine/prove/verify/value_kind.h"

namespace shapeproof {
namespace {

class CollectingPolicy final : public Policy {
 public:
  explicit CollectingPolicy(CollectedConstraints& collected) : collected_(collected) {}

  void Start(SymbolicState& state) override {
    const size_t count = collected_.options.open_ranges ? state.analysis.domain.inputs.size() : 0;
    for (size_t place = 0; place < count; ++place) OpenRangeOf(state, place);
  }

  void EndOperator(SymbolicState& state) override {
    for (; forgotten_scopes_ > 0; --forgotten_scopes_) state.judge.Leave();
  }

  void Decide(SymbolicState& state, const Node& node, Obligation obligation) override {
    Collect(state, node, obligation, obligation.condition);
  }

  bool DecideElements(SymbolicState& state, const Node& node, const Obligation& obligation,
                      const Cond& sufficient) override {
    Collect(state, node, obligation, sufficient);
    return false;
  }

 private:
  // The ends stay well inside the dtype, or the first sum might wrap and all bounds be lost.
  void OpenRangeOf(SymbolicState& state, size_t place) {
    const InputSpec& input = state.analysis.domain.inputs[place];
    AbstractValue value = state[input.value];
    if (!IsInteger(value.tensor.dtype) || !value.tensor.shape || IsContainer(value.tensor)) return;
    const Wide most = BitWidth(input.type.dtype) == 64 ? INT32_MAX : 1 << 24;
    const Interval range =
        Intersect(input.integer_range.value_or(RangeOf(input.type.dtype)), {-most, most});
    if (range.low >= range.high) return;
    const std::string& name = state.graph.values[input.value].name;
    const Expr low = state.analysis.pool->Symbol(name + ".low", range);
    const Expr high = state.analysis.pool->Symbol(name + ".high", range);
    state.judge.Assume(low <= high);
    if (const std::optional<Bounds>& ends = input.range_over_dims) {
      state.judge.Assume(low >= ends->low && high <= ends->high);
    }
    value.tensor.contents = {.bounds = Bounds{low, high}, .chain = value.tensor.contents.chain};
    state.Set(input.value, std::move(value));
    collected_.ranges.push_back({place, low, high});
  }

  void Collect(SymbolicState& state, const Node& node, const Obligation& obligation,
               const Cond& condition) {
    if (condition.IsTrue() || state.Implies(condition)) return;
    collected_.demands.push_back({&node, obligation, state.judge.GuessSufficient(condition)});
    if (condition.IsFalse()) return;
    if (!node.bodies.empty() || !collected_.options.forgotten.contains(obligation.id)) {
      return state.judge.Assume(condition);
    }
    state.judge.Enter(condition);
    ++forgotten_scopes_;
  }

  CollectedConstraints& collected_;
  int forgotten_scopes_ = 0;  // Those that were entered for this node alone.
};

}  // namespace

absl::StatusOr<CollectedConstraints> CollectConstraints(const Graph& graph,
                                                        const DomainFlags& flags,
                                                        const DomainPart& part,
                                                        CollectOptions options, Z3Backend& z3) {
  CollectedConstraints collected = {std::move(options)};
  CollectingPolicy policy(collected);
  SP_RETURN_IF_ERROR(Analyze(graph, flags, part, policy, z3, collected.analysis));
  return collected;
}

}  // namespace shapeproof
