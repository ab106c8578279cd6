#pragma once

// A contract as its file spells it. docs/guards.md describes the format.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/types/dtype.h"

namespace shapeproof {

// The key under which a model's metadata holds its contract.
inline constexpr std::string_view kContractKey = "shapeproof.contract";

struct ContractFile {
  struct Input {
    std::string name;
    std::vector<DType> dtypes;
    std::vector<std::variant<int64_t, std::string>> shape;  // Sizes, and names of dims.
  };
  // The sizes of a dim for which the proof holds.
  struct Cover {
    std::string dim;
    int64_t low = 0;
    int64_t high = 0;
  };
  // The elements at one index of one axis.
  struct Slice {
    int64_t axis = 0;
    int64_t index = 0;
  };
  struct Range {
    std::string input;
    std::optional<Slice> slice = {};
    // Element p, in row-major order, is checked against the ends at p % size(). No ends leave a
    // side open.
    std::vector<std::string> low = {};
    std::vector<std::string> high = {};
    bool outside = false;
    bool always = false;  // It also holds for inputs that are not covered.
    std::string node = {};
    std::string constraint = {};
    std::string reason = {};  // If it is set, messages give it in place of those two.
  };
  struct Output {
    std::string name;
    DType dtype = DType::kUnknown;
    std::optional<std::vector<std::string>> shape = {};  // A size that is not known is "".
  };
  struct Unchecked {
    std::string Text() const;

    std::string node;
    std::string constraint;
    std::string message;
  };

  std::string fingerprint;
  std::string verdict;
  std::vector<Input> inputs;
  std::vector<std::string> domain;
  std::vector<Cover> covers;
  std::vector<std::string> dim_conditions;
  std::vector<std::string> element_conditions;
  std::vector<Range> ranges;
  std::vector<Output> outputs;
  std::vector<Unchecked> unchecked;
};

// "Gather.index_in_bounds at node 'words'"
std::string ConstraintAt(const std::string& constraint, const std::string& node);

std::string ToJson(const ContractFile& contract);
// What `instrument --format json` prints.
std::string ToJson(const std::vector<std::string>& guards,
                   const std::vector<ContractFile::Unchecked>& unchecked);
// Checks the file's structure. Its formulas are not read yet.
absl::StatusOr<ContractFile> ContractFromJson(std::string_view text);

}  // namespace shapeproof
