// MLIR text as a tree. Its views and spans point into the text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/types/tensor.h"

namespace shapeproof::mlir {

// A dim written `?`.
inline constexpr int64_t kDynamicDim = -1;

struct Span {
  size_t begin = 0;
  size_t end = 0;
};

struct Type {
  enum class Kind : uint8_t { kTensor, kShape, kOther };

  bool SameAs(const Type& other) const {
    return kind == other.kind && dtype == other.dtype && shape == other.shape;
  }

  Kind kind = Kind::kOther;
  // Of a tensor's elements, or of a scalar. A quantised type gives the one that it is stored in.
  DType dtype = DType::kOther;
  // Empty for `*`. A !tosa.shape is a list, and any other type has no dims.
  std::optional<Shape> shape = Shape();
  std::string_view after_dims = {};  // The rest of a tensor's type, up to its `>`.
  Span span = {};                    // Of an alias's name, where one is used.
};

struct Signature {
  std::vector<Type> inputs;
  std::vector<Type> results;
};

struct Attribute {
  enum class Kind : uint8_t {
    kNumber,  // Also `true` and `false`.
    kText,    // A string, a symbol or the case of an enumeration.
    kIntegers,
    kType,
    kSignature,
    kDense,
    kResource,
    kOther,
  };

  Kind kind = Kind::kOther;
  Span span = {};         // Of a number, or of what a dense attribute has between < and >.
  std::string text = {};  // Also a resource's name.
  Type type = {};
  std::vector<int64_t> integers = {};
  std::shared_ptr<const Signature> signature = nullptr;
};

// `%name`, where `number` picks one of several results, or says how many there are.
struct ValueName {
  std::string_view name;
  int64_t number = 0;
};

struct Operation;

// TOSA's regions have one block.
struct Region {
  std::vector<ValueName> arguments;
  std::vector<Type> argument_types;
  std::vector<Operation> operations;
};

// Custom forms are read into what the generic form would say.
struct Operation {
  const Attribute* Find(std::string_view attribute) const {
    for (const auto& [key, value] : attributes) {
      if (key == attribute) return &value;
    }
    return nullptr;
  }

  std::string name;  // With its dialect.
  size_t at = 0;
  std::vector<ValueName> results;
  std::vector<ValueName> operands;
  // An operand has no type here if the custom form leaves it out.
  std::vector<std::optional<Type>> operand_types;
  std::vector<Type> result_types;
  std::vector<std::pair<std::string, Attribute>> attributes;
  std::vector<Region> regions;
  Span location = {};  // What `loc(...)` holds.
};

struct Module {
  std::vector<Operation> operations;
  std::map<std::string_view, Span> locations;  // By alias.
  // The digits of each blob, after `0x`.
  std::map<std::string, std::string_view> resources;
};

}  // namespace shapeproof::mlir
