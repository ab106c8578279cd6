#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/lang/rule.h"
#include "ops/types/attribute.h"
#include "tests/backends/samples.h"

namespace shapeproof {

struct TrialInput {
  enum class Kind : uint8_t {
    kTensor,
    kSequence,  // Of the tensor, and of one with the shape `second`.
    kEmptySequence,
    kOptional,
    kEmptyOptional,
    kRagged,  // On axis 1, with the lengths `values`.
    kLeftOut,
  };

  Kind kind = Kind::kTensor;
  DType dtype = DType::kF32;
  Shape shape = {};
  Ints values = {1};  // Repeated to fill it.
  Shape second = {};
};

// One node whose inputs are all constants.
struct TrialNode {
  static TrialNode Of(const Sample& sample);

  std::vector<TrialInput> inputs = {};
  Attributes attributes = {};
  int outputs = 1;
};

struct Judgement {
  std::string broken;  // The constraint that the node is refused by. Empty if there is none.
  std::vector<std::string> warned;
  size_t passed = 0;  // How many obligations held before that.
};

// Empty if the rule cannot tell.
std::optional<Judgement> Judge(const Rule& rule, const TrialNode& node);

StoredTensor Filled(DType dtype, const Shape& shape, const Ints& values);

}  // namespace shapeproof
