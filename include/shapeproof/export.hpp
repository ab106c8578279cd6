// Writes what a proof finds, for other engines and tools. Each call makes a proof of its own, and
// throws InvalidModel if no allowed input can run. A copy is written as by Model::Save.
#pragma once

#include <shapeproof/model.hpp>
#include <stop_token>
#include <string>
#include <vector>

namespace shapeproof::api {

// Both are as in CheckOptions.
struct ProofOptions {
  double timeout_seconds = 20;
  std::stop_token stop = {};
};

struct Guards {
  std::vector<std::string> nodes;      // The names of those that Instrument added.
  std::vector<std::string> unchecked;  // What is neither proved nor guarded.
  std::string json;                    // The contract, or Instrument's two lists.
};

// An empty one is not written.
struct ContractPaths {
  std::string json = {};
  std::string embed =
      {};  // A copy of the model with the contract in it. It may be the model's own.
};

// The conditions on inputs, for the guard library.
Guards DeriveContract(const Model& model, const ContractPaths& paths = {},
                      const Domain& domain = {}, const ProofOptions& options = {});

// A guard node raises an error, makes the added output shapeproof/ok false, or does both.
enum class OnFailure : uint8_t { kRaise, kFlag, kBoth };

// Writes a copy that makes the unproved checks in standard ONNX nodes.
Guards Instrument(const Model& model, const std::string& path, const Domain& domain = {},
                  OnFailure on_failure = OnFailure::kRaise, const ProofOptions& options = {});

// Writes a copy that declares the inferred types.
void Annotate(const Model& model, const std::string& path, const Domain& domain = {},
              const ProofOptions& options = {});

}  // namespace shapeproof::api
