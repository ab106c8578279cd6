#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "engine/formats/mlir/scanner.h"
#include "engine/formats/mlir/syntax.h"

namespace shapeproof::mlir {

// Reads types and attributes, and knows their aliases.
class ValueParser {
 public:
  explicit ValueParser(Scanner& in) : in_(in) {}

  Type ReadType();
  std::vector<Type> ReadTypes();  // One or more, with commas between.
  // One type, or any number in parentheses. Those of a function may have attributes.
  std::vector<Type> ReadResultTypes();
  Signature ReadSignature();

  Attribute ReadAttribute();
  // If `{` comes next, adds the entries up to its partner.
  void ReadDictionary(Operation& operation);
  Attribute ReadSymbol();

  void DefineType(std::string_view alias) { types_[alias] = ReadType(); }
  void DefineAttribute(std::string_view alias) { attributes_[alias] = ReadAttribute(); }

 private:
  Type ReadElementType();
  Type ReadDialectType();
  Type ReadTensorType();
  Attribute ReadDialectAttribute();
  Attribute ReadKeywordAttribute();

  Scanner& in_;
  std::map<std::string_view, Type> types_;
  std::map<std::string_view, Attribute> attributes_;
};

}  // namespace shapeproof::mlir
