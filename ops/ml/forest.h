// The trees of an ensemble, read from its attributes. Rules and kernels share this one reading.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/types/attribute.h"

namespace shapeproof::ml {

// TreeEnsembleClassifier, TreeEnsembleRegressor and TreeEnsemble.
enum class EnsembleKind : uint8_t { kClassifier, kRegressor, kGeneral };

// The branches have the numbers that TreeEnsemble gives them.
enum class NodeMode : uint8_t { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember, kLeaf };

// The lists of numbers. They refer to the attributes, and have one axis each.
struct ForestNumbers {
  StoredTensor thresholds;  // By node.
  StoredTensor weights;     // By vote.
  StoredTensor base_values;
  StoredTensor members;
};

struct Forest {
  struct Node {
    NodeMode mode = NodeMode::kLeaf;
    bool nan_is_true = false;
    uint32_t yes = 0, no = 0;
    // A leaf's part of `votes`, or a test of membership's part of `numbers.members`.
    uint32_t begin = 0, end = 0;
    int64_t feature = 0;
  };
  struct Vote {
    int64_t target = 0;
    uint32_t weight = 0;  // Its place in `numbers.weights`.
  };

  // In the order of the attributes. Where leaves are listed apart, they come last.
  std::vector<Node> nodes;
  std::vector<uint32_t> roots;
  std::vector<Vote> votes;
  ForestNumbers numbers;
};

// An error if lists that belong together differ in length. It reads no element.
absl::StatusOr<ForestNumbers> ReadForestNumbers(const Attributes& attributes, EnsembleKind kind);
// Also an error unless each path ends in a leaf, and each vote is for a target that exists.
absl::StatusOr<Forest> ReadForest(const Attributes& attributes, EnsembleKind kind);

// The fewest columns that an input can have.
int64_t FeaturesRead(const Attributes& attributes);
// Whether all the votes of a classifier are for one class, whose score then decides between two.
bool VotesForOneClass(const Attributes& attributes);

}  // namespace shapeproof::ml
