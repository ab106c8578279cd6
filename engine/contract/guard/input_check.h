#pragma once

#include <shapeproof/guard.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "engine/contract/guard/fed_tensor.h"
#include "engine/contract/guard/loaded_contract.h"

namespace shapeproof {

// What shapeproof_violation points to.
struct BrokenCondition {
  std::string condition;
  std::string input;
  Shape position;
  std::string actual;
  std::string message;
  shapeproof_part part;
  std::string constraint = {};
  std::string node = {};
  // For a session, which words the breach by the user's flags.
  const LoadedContract::Condition* source = nullptr;
  std::string allowed = {};  // A size, or a range of elements.
  std::string values = {};   // "a = 1, b = 2"
};

// One check of one set of inputs. It allocates only to say what is wrong. A broken condition is not
// an error: it goes to broken().
class InputCheck {
 public:
  // `device` may be null.
  InputCheck(const LoadedContract& contract, absl::Span<const DLTensor> inputs,
             DeviceReader* device)
      : contract_(contract), inputs_(inputs), device_(device) {}

  absl::Status CheckShapes();
  // These two come after CheckShapes.
  absl::Status CheckContents();
  absl::Status WriteOutputShape(size_t output, int64_t* shape);

  bool covered() const { return covered_; }
  std::vector<BrokenCondition>& broken() { return broken_; }

 private:
  bool CheckType(size_t input);
  void CheckAxes(size_t input);
  void BreakAxis(size_t input, int axis, int64_t wanted);
  void CheckAll(const std::vector<LoadedContract::Condition>& conditions);
  absl::Status CheckRange(const LoadedContract::Range& range, const ContractFile::Range& written);
  void Break(const std::string& condition, size_t input, shapeproof_part part, Shape position,
             const std::string& actual, const std::string& detail);

  // Unlike Evaluator, it remembers nothing, and so needs no memory.
  Wide Value(const Expr& expr);
  Wide ElementAt(const LoadedContract::Source& source);

  const std::string& NameOf(size_t input) const { return contract_.file.inputs[input].name; }

  const LoadedContract& contract_;
  absl::Span<const DLTensor> inputs_;
  DeviceReader* device_;
  bool typed_ = true;  // All dtypes and ranks are right, so that formulas can be evaluated.
  bool covered_ = true;
  std::vector<BrokenCondition> broken_;
  absl::Status read_error_;
};

}  // namespace shapeproof
