// Which operators have bodies, and in what manner they run them.
#pragma once

#include <cstdint>
#include <string>

namespace shapeproof {

struct ControlFlow {
  enum class Kind : uint8_t {
    kBranch,       // Input 0 picks the first body or the second. Both take the other inputs.
    kCountedLoop,  // A limit and a condition come before the values that the body carries.
    kTestedLoop,   // The first body tests the carried values, and the second changes them.
    kScan,         // The body takes a state and one slice of each other input.
    kMap,          // The body takes one item of each sequence.
  };

  Kind kind;
  const char* first_body;
  const char* second_body = nullptr;
  // The bodies are graphs with types of their own. They take their operands as inputs, and their
  // shapes must fit whether or not they run. The operator has a rule, for its requirements alone.
  bool is_typed = false;
};

// Null for an operator that takes no body.
const ControlFlow* FindControlFlow(const std::string& domain, const std::string& op, int opset);
bool IsBranch(const std::string& domain, const std::string& op, int opset);

}  // namespace shapeproof
