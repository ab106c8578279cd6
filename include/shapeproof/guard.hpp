// The guard library for C++20. <shapeproof/guard.h> says what each call does.
#pragma once

#include <shapeproof/guard.h>

#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace shapeproof::guard {

using Violation = shapeproof_violation;

class [[nodiscard]] Result {
 public:
  // Takes over the report.
  Result(shapeproof_status status, shapeproof_report* report)
      : status_(status), report_(report, shapeproof_report_free) {}

  shapeproof_status status() const { return status_; }
  // True for SHAPEPROOF_OK and SHAPEPROOF_UNCOVERED.
  explicit operator bool() const { return status_ >= 0; }

  // These two point into this result.
  const char* text() const { return shapeproof_report_text(report_.get()); }
  std::vector<Violation> violations() const {
    std::vector<Violation> all;
    while (const Violation* next = shapeproof_report_violation(report_.get(), all.size())) {
      all.push_back(*next);
    }
    return all;
  }

 private:
  shapeproof_status status_;
  std::unique_ptr<shapeproof_report, void (*)(shapeproof_report*)> report_;
};

// Copies share one contract. What throws, throws std::runtime_error; the checks do not.
class Contract {
 public:
  static Contract Load(const std::string& path) {
    return Contract(shapeproof_contract_load, path.c_str());
  }
  static Contract Parse(std::string_view json) {
    return Contract(shapeproof_contract_parse, json.data(), json.size());
  }
  static Contract LoadFromModel(const std::string& path) {
    return Contract(shapeproof_contract_load_from_model, path.c_str());
  }
  // Throws unless the contract was written for this ONNX file.
  void MatchModel(const std::string& path) const {
    ThrowUnless(Call(shapeproof_contract_match_model, path.c_str()));
  }

  std::vector<std::string> inputs() const { return List(shapeproof_input_name); }
  std::vector<std::string> outputs() const { return List(shapeproof_output_name); }
  std::vector<std::string> unchecked() const { return List(shapeproof_unchecked); }

  Result Check(std::span<const DLTensor> inputs) const {
    return Call(shapeproof_check, inputs.data(), inputs.size());
  }
  Result CheckShapes(std::span<const DLTensor> inputs) const {
    return Call(shapeproof_check_shapes, inputs.data(), inputs.size());
  }
  // Empty if even the rank is not known. Throws if the inputs' shapes do not pass.
  std::optional<std::vector<int64_t>> OutputShape(std::span<const DLTensor> inputs,
                                                  size_t output) const {
    int64_t shape[SHAPEPROOF_MAX_RANK];
    ThrowUnless(Call(shapeproof_output_shape, inputs.data(), inputs.size(), output, shape));
    const int rank = shapeproof_output_rank(get(), output);
    if (rank < 0) return std::nullopt;
    return std::vector<int64_t>(shape, shape + rank);
  }

  // For the C functions, such as shapeproof_check_cuda.
  const shapeproof_contract* get() const { return contract_.get(); }

 private:
  template <typename Function, typename... Args>
  explicit Contract(Function* load, Args... args) {
    shapeproof_report* report = nullptr;
    contract_.reset(load(args..., &report), shapeproof_contract_free);
    ThrowUnless({contract_ ? SHAPEPROOF_OK : SHAPEPROOF_ERROR, report});
  }

  template <typename Function, typename... Args>
  Result Call(Function* function, Args... args) const {
    shapeproof_report* report = nullptr;
    const shapeproof_status status = function(get(), args..., &report);
    return {status, report};
  }

  static void ThrowUnless(const Result& result) {
    if (!result) throw std::runtime_error(result.text());
  }

  std::vector<std::string> List(const char* (*item)(const shapeproof_contract*, size_t)) const {
    std::vector<std::string> all;
    while (const char* next = item(get(), all.size())) all.emplace_back(next);
    return all;
  }

  std::shared_ptr<shapeproof_contract> contract_;
};

}  // namespace shapeproof::guard
