#pragma once

#include <map>
#include <string>
#include <vector>

#include "ops/types/attribute.h"

namespace shapeproof {

// The dtype of each type variable.
using Typing = std::map<char, DType>;

struct SampleInput {
  char variable = 0;  // 0 if the input is left out.
  Shape shape;
  std::vector<double> values;  // Repeated to fill a constant. An input without any is fed.
};

// One node that its rule admits.
struct Sample {
  std::string domain, op;
  int opset;
  std::vector<SampleInput> inputs;
  Attributes attributes;
  std::map<std::string, char> dtype_attributes;
  int outputs;
  Typing usual;
};

// At least one for each operator on tensors of numbers.
std::vector<Sample> AllSamples();

}  // namespace shapeproof
