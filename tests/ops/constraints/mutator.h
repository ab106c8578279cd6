#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "tests/ops/constraints/trial_node.h"

namespace shapeproof {

// Makes small random changes to a node. It knows only what the rule says.
class Mutator {
 public:
  explicit Mutator(const Rule& rule, uint32_t seed = std::mt19937::default_seed);

  // Mostly to an input or an attribute that the requirement `id` reads.
  void Change(TrialNode& node, const std::string& id);
  size_t Below(size_t count) { return random_() % count; }

 private:
  template <typename T>
  T& Any(std::vector<T>& items) {
    return items[Below(items.size())];
  }

  int64_t Number();
  int64_t Size();
  DType AnyDType();
  void ChangeList(Ints& list, int64_t value);
  void ChangeInput(TrialNode& node, size_t position);
  void ChangeEverywhere(TrialNode& node);
  void ChangeAttribute(TrialNode& node, const Term& declared);

  const Rule& rule_;
  std::mt19937 random_;
  // What the rule's terms mention.
  Ints numbers_ = {8, 16, 300, 8193, int64_t{1} << 31};
  std::vector<std::string> words_ = {"?", "ii"};  // The second is an equation.
  std::vector<Term> attributes_;
  std::map<std::string, std::vector<Term>> read_by_;
  Ints sizes_;  // Those in the node.
};

}  // namespace shapeproof
