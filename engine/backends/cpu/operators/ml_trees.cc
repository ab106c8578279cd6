// Tree ensembles. Each sample walks each tree in turn.

#include <utility>

#include "engine/backends/cpu/operators/ml_scores.h"
#include "engine/backends/portable/element.h"
#include "ops/ml/forest.h"

namespace shapeproof {
namespace {

// With the numbers that TreeEnsemble gives them.
enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

struct Ensemble {
  ml::Forest forest;
  std::vector<double> thresholds, weights, base_values, members;
  bool votes_for_one_class = false;
  bool has_negative_weight = false;
};

absl::StatusOr<std::vector<double>> LoadDoubles(const StoredTensor& stored) {
  std::vector<double> numbers(stored.shape[0]);
  if (!IsConvertible(stored.dtype)) return numbers;
  SP_ASSIGN_OR_RETURN(const Tensor tensor, stored.load());
  const Reals given({tensor.dtype, {}, tensor.data.get()});
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = given[i];
  return numbers;
}

template <ml::EnsembleKind kKind>
absl::StatusOr<std::shared_ptr<void>> LoadEnsemble(const KernelRequest& request) {
  auto ensemble = std::make_shared<Ensemble>();
  SP_ASSIGN_OR_RETURN(ensemble->forest, ml::ReadForest(*request.attributes, kKind));
  const ml::ForestNumbers& numbers = ensemble->forest.numbers;
  SP_ASSIGN_OR_RETURN(ensemble->thresholds, LoadDoubles(numbers.thresholds));
  SP_ASSIGN_OR_RETURN(ensemble->weights, LoadDoubles(numbers.weights));
  SP_ASSIGN_OR_RETURN(ensemble->base_values, LoadDoubles(numbers.base_values));
  SP_ASSIGN_OR_RETURN(ensemble->members, LoadDoubles(numbers.members));
  ensemble->votes_for_one_class = ml::VotesForOneClass(*request.attributes);
  ensemble->has_negative_weight =
      std::ranges::any_of(ensemble->weights, [](double weight) { return weight < 0; });
  return ensemble;
}

// One launch.
class Voting {
 public:
  Voting(const CpuCall& c, int64_t targets)
      : c_(c),
        ensemble_(*static_cast<const Ensemble*>(c.packed)),
        x_(c.In(0)),
        columns_(c.In(0).shape.back()),
        rows_(c.In(0).shape.size() == 1 ? 1 : c.In(0).shape[0]),
        targets_(targets),
        is_wide_(c.In(0).dtype == DType::kF64) {}

  const Ensemble& ensemble() const { return ensemble_; }

  // A tie between classes depends on the last bit, so all is rounded as in ONNX Runtime.
  double Rounded(double value) const { return is_wide_ ? value : static_cast<float>(value); }

  // Hands `finish` the scores of each row, and for each score 1 if some leaf voted for it, or else
  // 0.
  absl::Status ForEachRow(
      Aggregate aggregate,
      absl::FunctionRef<void(int64_t row, absl::Span<double> scores, double* voted)> finish) const {
    constexpr int64_t kCostOfTree = 32;
    const ml::Forest& forest = ensemble_.forest;
    const auto tally = [&](int64_t row, double* scores) {
      double* voted = scores + targets_;
      std::fill_n(scores, 2 * targets_, 0);
      for (const uint32_t root : forest.roots) {
        const ml::Forest::Node& leaf = LeafOf(root, row);
        for (uint32_t i = leaf.begin; i < leaf.end; ++i) {
          const double weight = ensemble_.weights[forest.votes[i].weight];
          double& score = scores[forest.votes[i].target];
          score = std::exchange(voted[forest.votes[i].target], 1) == 0 ? weight
                  : aggregate == Aggregate::kMin                       ? std::min(score, weight)
                  : aggregate == Aggregate::kMax                       ? std::max(score, weight)
                                                                       : Rounded(score + weight);
        }
      }
      finish(row, absl::MakeSpan(scores, targets_), voted);
    };
    return c_.ForEachWith<double>(2 * targets_, rows_,
                                  kCostOfTree * std::ssize(forest.roots) + targets_, tally);
  }

 private:
  bool Passes(uint32_t place, double value) const {
    const ml::Forest::Node& node = ensemble_.forest.nodes[place];
    const double threshold = ensemble_.thresholds[place];
    if (node.nan_is_true && std::isnan(value)) return true;
    switch (node.mode) {
      case ml::NodeMode::kLeq:
        return value <= threshold;
      case ml::NodeMode::kLt:
        return value < threshold;
      case ml::NodeMode::kGte:
        return value >= threshold;
      case ml::NodeMode::kGt:
        return value > threshold;
      case ml::NodeMode::kEq:
        return value == threshold;
      case ml::NodeMode::kNeq:
        return value != threshold;
      default:
        return std::count(ensemble_.members.begin() + node.begin,
                          ensemble_.members.begin() + node.end, value) > 0;
    }
  }

  const ml::Forest::Node& LeafOf(uint32_t place, int64_t row) const {
    const std::vector<ml::Forest::Node>& nodes = ensemble_.forest.nodes;
    while (nodes[place].mode != ml::NodeMode::kLeaf) {
      const double value = Rounded(x_[row * columns_ + nodes[place].feature]);
      place = Passes(place, value) ? nodes[place].yes : nodes[place].no;
    }
    return nodes[place];
  }

  const CpuCall& c_;
  const Ensemble& ensemble_;
  Reals x_;
  int64_t columns_, rows_, targets_;
  bool is_wide_;
};

absl::Status RegressByTrees(const CpuCall& c) {
  const Voting voting(c, c.Int("n_targets"));
  const std::vector<double>& bases = voting.ensemble().base_values;
  const Aggregate aggregate =
      FindByName<Aggregate>(c.Text("aggregate_function"), {{"AVERAGE", Aggregate::kAverage},
                                                           {"SUM", Aggregate::kSum},
                                                           {"MIN", Aggregate::kMin},
                                                           {"MAX", Aggregate::kMax}})
          .value_or(static_cast<Aggregate>(c.Int("aggregate_function")));
  const size_t divisor =
      aggregate == Aggregate::kAverage ? voting.ensemble().forest.roots.size() : 1;
  const PostTransform transform = PostTransformOf(c);
  return voting.ForEachRow(aggregate,
                           [&](int64_t row, absl::Span<double> scores, double* /*voted*/) {
                             for (size_t k = 0; k < scores.size(); ++k) {
                               scores[k] = scores[k] / static_cast<double>(divisor) +
                                           (bases.size() == scores.size() ? bases[k] : 0);
                             }
                             WriteScores(transform, scores, c.Out(0), row);
                           });
}

// Converters give a binary classifier weights for its first class only, which stand for the second.
// The other cases are as ONNX Runtime has them.
void FinishTwoClasses(const CpuCall& c, const Voting& voting, PostTransform transform, int64_t row,
                      absl::Span<double> scores, const double* voted) {
  const Ensemble& ensemble = voting.ensemble();
  const std::vector<double>& bases = ensemble.base_values;
  const bool has_second = voted[1] != 0;
  if (bases.size() == 2 && has_second) {
    scores[1] = voting.Rounded(scores[0] + bases[1]);
    scores[0] = -scores[1];
  } else if (!bases.empty()) {
    scores[0] = voting.Rounded(scores[0] + bases[0]);
  }
  if (voted[0] == 0) scores[0] = 0;
  const bool is_margin = !ensemble.votes_for_one_class || ensemble.has_negative_weight;
  const int64_t best = scores[has_second ? 1 : 0] > (is_margin ? 0 : 0.5) ? 1 : 0;
  WriteLabel(ensemble.votes_for_one_class ? c.List("classlabels_int64s")[best] : best, c.Out(0),
             row);
  if (has_second || bases.size() == 2) return WriteScores(transform, scores, c.Out(1), row);
  WriteBinaryScores(transform, scores[0], is_margin, c.Out(1), row);
}

absl::Status ClassifyByTrees(const CpuCall& c) {
  const std::vector<int64_t>& labels = c.List("classlabels_int64s");
  const Voting voting(c, std::ssize(labels));
  const std::vector<double>& bases = voting.ensemble().base_values;
  const PostTransform transform = PostTransformOf(c);
  const auto finish = [&](int64_t row, absl::Span<double> scores, double* voted) {
    if (scores.size() == 2) return FinishTwoClasses(c, voting, transform, row, scores, voted);
    for (size_t k = 0; k < bases.size(); ++k) {
      scores[k] = voting.Rounded(scores[k] + bases[k]);
      voted[k] = 1;
    }
    size_t best = 0;
    for (size_t k = 1; k < scores.size(); ++k) {
      if (voted[k] != 0 && (voted[best] == 0 || scores[k] > scores[best])) best = k;
    }
    WriteLabel(scores.size() > 1 ? labels[best] : scores[0] > 0 ? 1 : 0, c.Out(0), row);
    WriteScores(transform, scores, c.Out(1), row);
  };
  return voting.ForEachRow(Aggregate::kSum, finish);
}

}  // namespace

CpuKernels MlTreeKernels() {
  using enum ml::EnsembleKind;
  return {
      {.op = "ai.onnx.ml.TreeEnsemble", .run = RegressByTrees, .prepare = LoadEnsemble<kGeneral>},
      {.op = "ai.onnx.ml.TreeEnsembleClassifier",
       .run = ClassifyByTrees,
       .accepts = TakesIntegerLabels,
       .prepare = LoadEnsemble<kClassifier>},
      {.op = "ai.onnx.ml.TreeEnsembleRegressor",
       .run = RegressByTrees,
       .prepare = LoadEnsemble<kRegressor>}};
}

}  // namespace shapeproof
