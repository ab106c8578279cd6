// Your own operators. One declaration gives the proof, the run-time checks, their messages and the
// reference text.
#pragma once

#include <functional>
#include <memory>
#include <shapeproof/tensor.hpp>
#include <shapeproof/term.hpp>
#include <string>
#include <vector>

namespace shapeproof::api {

// One launch. Every requirement holds, and at least one output has elements.
struct KernelCall {
  // In host memory, and good for this call only. An input that is left out has DType::kUnknown.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;  // At their guaranteed shapes, and not initialised.
  Attributes attributes;        // With their defaults. An axis counts from the front.
};

// Fills the outputs from the inputs and attributes alone. Many threads may call it at once. What it
// throws ends the run with an Error.
using Kernel = std::function<void(const KernelCall&)>;

// A declaration that is being written.
class Operator {
 public:
  // The name starts with a domain: "com.example.Gather".
  explicit Operator(const std::string& name);
  Operator(Operator&&) noexcept;
  Operator& operator=(Operator&&) noexcept;
  ~Operator();

  // Each takes the next position. Optional inputs come last.
  Term Input(const std::string& name);
  Term OptionalInput(const std::string& name);
  Term Output(const std::string& name);

  // T is one of Attribute's types. Constraints can read integers, lists of them, and strings.
  template <typename T>
  Term Attr(const std::string& name) {
    return AddAttribute(name, T(), true);
  }
  template <typename T>
  Term Attr(const std::string& name, const T& fallback) {
    return AddAttribute(name, fallback, false);
  }
  // An integer attribute that must name an axis of `input`. The term counts from the front.
  Term Axis(const std::string& name, const Term& input, int64_t fallback);

  // In order: each may rely on those before it. Reports call it "<operator>.<id>".
  Operator& Require(const std::string& id, const Term& condition,
                    const std::string& explanation = "");
  // `output.dtype() == ...`, `output.shape() == ...`, `AllWithin(output, ...)`, or several joined
  // by &&. Each output needs the first two. Proofs take the third on trust.
  Operator& Guarantee(const std::string& id, const Term& condition,
                      const std::string& explanation = "");

  // Without a kernel, models can be checked but not run. A CUDA session runs this one on the host.
  Operator& CpuKernel(Kernel kernel);

  // For the rest of the process. Throws if the operator has a rule already.
  void Register() const;

 private:
  struct State;
  Term AddAttribute(const std::string& name, const Attribute& value, bool required);

  std::unique_ptr<State> state_;
};

// Every operator that has a rule, built in or registered.
std::vector<std::string> OperatorNames();
// Its requirements and guarantees, as `shapeproof ops NAME` prints them.
std::string OperatorText(const std::string& name);
// The same for each of them, as a page of Markdown.
std::string OperatorReference(const std::vector<std::string>& names);

}  // namespace shapeproof::api
