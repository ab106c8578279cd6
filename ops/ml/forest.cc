#include "ops/ml/forest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "ops/ml/attribute_lists.h"

namespace shapeproof::ml {
namespace {

using IdList = std::vector<int64_t>;

template <typename... Pieces>
absl::Status BadForest(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

const IdList& IdsIn(const Attributes& attributes, const std::string& name) {
  return ListOrEmpty<int64_t>(attributes, name);
}

std::string VotePrefix(EnsembleKind kind) {
  return kind == EnsembleKind::kClassifier ? "class_" : "target_";
}

// A kernel is made before the kinds of the attributes are checked, so ids count only if they are
// ints.
absl::StatusOr<int64_t> LengthOfList(const Attributes& attributes, const std::string& name) {
  if (name.ends_with("ids") || name.ends_with("leafs")) return std::ssize(IdsIn(attributes, name));
  SP_ASSIGN_OR_RETURN(const StoredTensor list, FindList(attributes, {name, name + "_as_tensor"}));
  return list.shape[0];
}

// Each of `names` must be as long as the ids in `model`.
absl::Status CheckLengths(const Attributes& attributes, const std::string& model,
                          std::initializer_list<std::string> names) {
  const int64_t wanted = std::ssize(IdsIn(attributes, model));
  if (wanted > INT32_MAX) return BadForest(model, " is too long");
  for (const std::string& name : names) {
    SP_ASSIGN_OR_RETURN(const int64_t length, LengthOfList(attributes, name));
    if (length == wanted) continue;
    return BadForest("the length of ", name, " is ", length, ", but that of ", model, " is ",
                     wanted);
  }
  return absl::OkStatus();
}

absl::StatusOr<ForestNumbers> NumbersOfGeneral(const Attributes& attributes) {
  SP_RETURN_IF_ERROR(CheckLengths(attributes, "nodes_featureids",
                                  {"nodes_modes", "nodes_splits", "nodes_truenodeids",
                                   "nodes_trueleafs", "nodes_falsenodeids", "nodes_falseleafs"}));
  for (const char* name : {"nodes_hitrates", "nodes_missing_value_tracks_true"}) {
    if (!attributes.contains(name)) continue;
    SP_RETURN_IF_ERROR(CheckLengths(attributes, "nodes_featureids", {name}));
  }
  SP_RETURN_IF_ERROR(CheckLengths(attributes, "leaf_targetids", {"leaf_weights"}));
  ForestNumbers numbers;
  SP_ASSIGN_OR_RETURN(numbers.thresholds, FindList(attributes, {"nodes_splits"}));
  SP_ASSIGN_OR_RETURN(numbers.weights, FindList(attributes, {"leaf_weights"}));
  SP_ASSIGN_OR_RETURN(numbers.base_values, FindList(attributes, {}));
  SP_ASSIGN_OR_RETURN(numbers.members, FindList(attributes, {"membership_values"}));
  return numbers;
}

// Finds a node by its tree and its id there.
class NodeIndex {
 public:
  NodeIndex(const IdList& trees, const IdList& ids) : trees_(trees), ids_(ids), order_(ids.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    if (!std::ranges::is_sorted(order_, {}, Key{this})) std::ranges::sort(order_, {}, Key{this});
  }

  std::optional<uint32_t> FindRepeat() const {
    const auto repeat = std::ranges::adjacent_find(order_, {}, Key{this});
    return repeat == order_.end() ? std::nullopt : std::optional(*repeat);
  }

  std::optional<uint32_t> Find(int64_t tree, int64_t id) {
    const std::pair wanted(tree, id);
    // Converters number each tree from 0, and list one tree after the other.
    const size_t guess = start_ + static_cast<size_t>(id);
    if (guess < order_.size() && Key{this}(order_[guess]) == wanted) return order_[guess];
    const auto found = std::ranges::lower_bound(order_, wanted, {}, Key{this});
    if (found == order_.end() || Key{this}(*found) != wanted) return std::nullopt;
    start_ = static_cast<size_t>(found - order_.begin()) - static_cast<size_t>(id);
    return *found;
  }

 private:
  struct Key {
    std::pair<int64_t, int64_t> operator()(uint32_t node) const {
      return {index->trees_[node], index->ids_[node]};
    }
    const NodeIndex* index;
  };

  const IdList& trees_;
  const IdList& ids_;
  std::vector<uint32_t> order_;
  size_t start_ = 0;
};

absl::StatusOr<NodeMode> ModeNamed(const std::string& name) {
  constexpr std::array<std::string_view, 6> kBranches = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  constexpr size_t kMaxQuoted = 40;
  if (name == std::string_view("LEAF")) return NodeMode::kLeaf;
  const size_t place = std::ranges::find(kBranches, name) - kBranches.begin();
  if (place < kBranches.size()) return static_cast<NodeMode>(place);
  return BadForest("there is no mode '", Abridged(name, kMaxQuoted), "'");
}

// For the operators that list leaves among the nodes, and number both within their trees.
absl::Status LinkByIds(const Attributes& attributes, EnsembleKind kind, Forest& forest) {
  const IdList &trees = IdsIn(attributes, "nodes_treeids"),
               &ids = IdsIn(attributes, "nodes_nodeids");
  const IdList& yes = IdsIn(attributes, "nodes_truenodeids");
  const IdList& no = IdsIn(attributes, "nodes_falsenodeids");
  const auto& modes = ListOrEmpty<std::string>(attributes, "nodes_modes");
  if (modes.size() != ids.size()) return BadForest("nodes_modes must hold strings");
  NodeIndex index(trees, ids);
  if (const std::optional<uint32_t> repeat = index.FindRepeat()) {
    return BadForest("tree ", trees[*repeat], " has two nodes with the id ", ids[*repeat]);
  }
  std::vector<Forest::Node>& nodes = forest.nodes;
  nodes.resize(ids.size());
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(i);
    SP_ASSIGN_OR_RETURN(nodes[i].mode, ModeNamed(modes[i]));
    if (nodes[i].mode == NodeMode::kLeaf) continue;
    for (const auto& [id, link] : {std::pair(yes[i], &nodes[i].yes), {no[i], &nodes[i].no}}) {
      const std::optional<uint32_t> child = index.Find(trees[i], id);
      if (!child) return BadForest("tree ", trees[i], " has no node ", id, " to branch to");
      if (id < 0 || id >= std::ssize(ids)) {
        return BadForest("ONNX Runtime needs node ids in 0..", ids.size() - 1, ", but one is ", id);
      }
      *link = *child;
    }
  }

  const std::string prefix = VotePrefix(kind);
  const IdList& vote_trees = IdsIn(attributes, prefix + "treeids");
  const IdList& vote_ids = IdsIn(attributes, prefix + "nodeids");
  const IdList& targets = IdsIn(attributes, prefix + "ids");
  std::vector<uint32_t> voters(targets.size());
  for (size_t i = 0; i < voters.size(); ++i) {
    const std::optional<uint32_t> voter = index.Find(vote_trees[i], vote_ids[i]);
    if (!voter) return BadForest("tree ", vote_trees[i], " has no node ", vote_ids[i], " to weigh");
    ++nodes[voters[i] = *voter].end;
  }
  uint32_t total = 0;
  for (Forest::Node& node : nodes) {
    node.begin = total;
    total += std::exchange(node.end, total);
  }
  forest.votes.resize(total);
  for (uint32_t i = 0; i < total; ++i) forest.votes[nodes[voters[i]].end++] = {targets[i], i};
  return absl::OkStatus();
}

bool IsNaNAt(const Tensor& floats, int64_t i) {
  constexpr int kMagnitude = 0x7FFF, kInfinite = 0x7C00;
  if (floats.dtype == DType::kF16) return (floats.as<uint16_t>()[i] & kMagnitude) > kInfinite;
  if (floats.dtype == DType::kF64) return std::isnan(floats.as<double>()[i]);
  return floats.dtype == DType::kF32 && std::isnan(floats.as<float>()[i]);
}

// For TreeEnsemble, whose ids are places in the list of branches or in that of leaves.
absl::Status LinkByPlaces(const Attributes& attributes, Forest& forest) {
  const IdList& targets = IdsIn(attributes, "leaf_targetids");
  SP_ASSIGN_OR_RETURN(const StoredTensor stored_modes, FindList(attributes, {"nodes_modes"}));
  if (stored_modes.dtype != DType::kU8) return BadForest("nodes_modes must be a tensor of u8");
  SP_ASSIGN_OR_RETURN(const Tensor modes, stored_modes.load());
  SP_ASSIGN_OR_RETURN(const Tensor members, forest.numbers.members.load());
  const int64_t branches = modes.size(), leaves = std::ssize(targets);
  std::vector<Forest::Node>& nodes = forest.nodes;
  nodes.resize(branches + leaves);
  for (int64_t i = 0, member = 0; i < branches; ++i) {
    const int mode = modes.as<uint8_t>()[i];
    if (mode >= static_cast<int>(NodeMode::kLeaf)) return BadForest("there is no mode ", mode);
    nodes[i].mode = static_cast<NodeMode>(mode);
    if (nodes[i].mode != NodeMode::kMember) continue;
    // A NaN ends each set.
    nodes[i].begin = member;
    while (member < members.size() && !IsNaNAt(members, member)) ++member;
    nodes[i].end = member++;
    if (nodes[i].begin == nodes[i].end)
      return BadForest("membership_values has no set for node ", i);
  }
  for (const auto& [side, link] :
       {std::pair("nodes_true", &Forest::Node::yes), {"nodes_false", &Forest::Node::no}}) {
    const IdList& ids = IdsIn(attributes, absl::StrCat(side, "nodeids"));
    const IdList& are_leaves = IdsIn(attributes, absl::StrCat(side, "leafs"));
    for (int64_t i = 0; i < branches; ++i) {
      const bool is_leaf = are_leaves[i] != 0;
      if (ids[i] < 0 || ids[i] >= (is_leaf ? leaves : branches)) {
        return BadForest("there is no ", is_leaf ? "leaf " : "node ", ids[i], " to branch to");
      }
      nodes[i].*link = ids[i] + (is_leaf ? branches : 0);
    }
  }
  forest.votes.reserve(leaves);
  for (uint32_t i = 0; i < leaves; ++i) {
    nodes[branches + i].begin = i;
    nodes[branches + i].end = i + 1;
    forest.votes.push_back({targets[i], i});
  }
  for (const int64_t root : IdsIn(attributes, "tree_roots")) {
    if (root < 0 || root >= branches) return BadForest("there is no node ", root, " to be a root");
    forest.roots.push_back(root);
  }
  return absl::OkStatus();
}

// Follows each path, false branches first. Paths may meet: converters spell a set as a chain of
// tests with one true branch. But where leaves are among the nodes, ONNX Runtime puts each false
// branch right after its node, so only the first path to a node may be a false one.
absl::Status CheckPaths(const Forest& forest, EnsembleKind kind, bool needs_a_vote) {
  enum class Stage : uint8_t { kNew, kInFalse, kInTrue, kDone };
  std::vector<Stage> stages(forest.nodes.size(), Stage::kNew);
  std::vector<uint32_t> path;
  for (const uint32_t root : forest.roots) {
    bool always_votes = stages[root] == Stage::kNew;
    for (path.assign(always_votes ? 1 : 0, root); !path.empty();) {
      const Forest::Node& node = forest.nodes[path.back()];
      Stage& stage = stages[path.back()];
      if (node.mode == NodeMode::kLeaf || stage == Stage::kInTrue) {
        always_votes &= node.mode != NodeMode::kLeaf || node.begin < node.end;
        stage = Stage::kDone;
        path.pop_back();
        continue;
      }
      if (node.feature < 0) return BadForest("a node reads the feature ", node.feature);
      const bool is_false = stage == Stage::kNew;
      stage = is_false ? Stage::kInFalse : Stage::kInTrue;
      const uint32_t next = is_false ? node.no : node.yes;
      if (stages[next] == Stage::kNew) {
        path.push_back(next);
      } else if (stages[next] != Stage::kDone) {
        return BadForest("the node at place ", next, " of the lists leads back to itself");
      } else if (is_false && kind != EnsembleKind::kGeneral) {
        return BadForest("the node at place ", next, " of the lists is a shared false branch");
      }
    }
    needs_a_vote &= !always_votes;
  }
  return needs_a_vote ? BadForest("each tree has a leaf with no weight, so no class may be chosen")
                      : absl::OkStatus();
}

int64_t TargetCount(const Attributes& attributes, EnsembleKind kind) {
  if (kind != EnsembleKind::kClassifier) return AttributeOr<int64_t>(attributes, "n_targets", 0);
  const auto& strings = ListOrEmpty<std::string>(attributes, "classlabels_strings");
  return strings.empty() ? std::ssize(IdsIn(attributes, "classlabels_int64s"))
                         : std::ssize(strings);
}

}  // namespace

absl::StatusOr<ForestNumbers> ReadForestNumbers(const Attributes& attributes, EnsembleKind kind) {
  if (kind == EnsembleKind::kGeneral) return NumbersOfGeneral(attributes);
  const std::string prefix = VotePrefix(kind);
  SP_RETURN_IF_ERROR(CheckLengths(attributes, "nodes_nodeids",
                                  {"nodes_treeids", "nodes_featureids", "nodes_modes",
                                   "nodes_values", "nodes_truenodeids", "nodes_falsenodeids"}));
  SP_RETURN_IF_ERROR(CheckLengths(attributes, prefix + "ids",
                                  {prefix + "treeids", prefix + "nodeids", prefix + "weights"}));
  const auto find = [&](const std::string& name) {
    return FindList(attributes, {name, name + "_as_tensor"});
  };
  SP_RETURN_IF_ERROR(find("nodes_hitrates").status());
  ForestNumbers numbers;
  SP_ASSIGN_OR_RETURN(numbers.thresholds, find("nodes_values"));
  SP_ASSIGN_OR_RETURN(numbers.weights, find(prefix + "weights"));
  SP_ASSIGN_OR_RETURN(numbers.base_values, find("base_values"));
  SP_ASSIGN_OR_RETURN(numbers.members, FindList(attributes, {}));
  return numbers;
}

absl::StatusOr<Forest> ReadForest(const Attributes& attributes, EnsembleKind kind) {
  Forest forest;
  SP_ASSIGN_OR_RETURN(forest.numbers, ReadForestNumbers(attributes, kind));
  SP_RETURN_IF_ERROR(kind == EnsembleKind::kGeneral ? LinkByPlaces(attributes, forest)
                                                    : LinkByIds(attributes, kind, forest));
  const IdList& features = IdsIn(attributes, "nodes_featureids");
  const IdList& missing = IdsIn(attributes, "nodes_missing_value_tracks_true");
  for (size_t i = 0; i < features.size(); ++i) {
    forest.nodes[i].feature = features[i];
    forest.nodes[i].nan_is_true = i < missing.size() && missing[i] == 1;
  }
  const int64_t targets = TargetCount(attributes, kind);
  for (const Forest::Vote& vote : forest.votes) {
    if (vote.target >= 0 && vote.target < targets) continue;
    return BadForest("a weight is for score ", vote.target, ", but the number of scores is ",
                     targets);
  }
  const bool needs_a_vote =
      kind == EnsembleKind::kClassifier && targets > 2 && forest.numbers.base_values.shape[0] == 0;
  SP_RETURN_IF_ERROR(CheckPaths(forest, kind, needs_a_vote));
  return forest;
}

int64_t FeaturesRead(const Attributes& attributes) {
  int64_t last = 0;
  for (const int64_t feature : IdsIn(attributes, "nodes_featureids"))
    last = std::max(last, feature);
  return std::min(last, kMaxElements) + 1;
}

bool VotesForOneClass(const Attributes& attributes) {
  const IdList& classes = IdsIn(attributes, "class_ids");
  return !classes.empty() &&
         std::ranges::adjacent_find(classes, std::not_equal_to()) == classes.end();
}

}  // namespace shapeproof::ml
