#include "engine/formats/mlir/parser.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "engine/formats/mlir/value_parser.h"
#include "engine/graph/limits.h"

namespace shapeproof::mlir {
namespace {

// TOSA allows 256 at most. This keeps the stack safe.
constexpr int kMaxNesting = 300;

class Parser {
 public:
  explicit Parser(const Source& source) : in_(source, source.start()), values_(in_) {}

  absl::StatusOr<Module> Read() && {
    while (!in_.AtEnd()) {
      if (in_.Eat("{-#")) {
        in_.ListUntil("#-}", [&] { ReadResource(0); });
      } else if (in_.Peek() == '#' || in_.Peek() == '!') {
        ReadAlias();
      } else {
        ReadOperation(module_.operations.emplace_back());
      }
    }
    if (!in_.status().ok()) return in_.status();
    return std::move(module_);
  }

 private:
  void ReadAlias() {
    const bool is_type = in_.Peek() == '!';
    const std::string_view alias = in_.Name(in_.Peek());
    in_.Expect("=");
    if (is_type) {
      values_.DefineType(alias);
    } else if (in_.PeekWord() == "loc") {
      module_.locations[alias] = ReadLocation();
    } else {
      values_.DefineAttribute(alias);
    }
  }

  // dialect_resources: { builtin: { name: "0x..." } }
  void ReadResource(int depth) {
    const std::string key = in_.WordOrString();
    in_.Expect(":");
    if (depth < 2 && in_.Eat("{")) {
      in_.ListUntil("}", [&] { ReadResource(depth + 1); });
    } else if (in_.Peek() != '"') {
      in_.WordOrString();
    } else if (const std::string_view blob = in_.RawString(); blob.starts_with("0x")) {
      module_.resources[key] = blob.substr(2);
    }
  }

  Span ReadLocation() { return in_.EatWord("loc") ? in_.Bracketed() : Span(); }

  // `mark` comes before the number: ":" in a definition, "#" in a use.
  ValueName ReadValueName(std::string_view mark, int64_t otherwise) {
    const std::string_view name = in_.Name('%');
    return {name, in_.Eat(mark) ? in_.Count() : otherwise};
  }

  void ReadOperand(Operation& operation) { operation.operands.push_back(ReadValueName("#", 0)); }

  void ReadOperands(Operation& operation) {
    if (in_.Peek() != '%') return;
    do {
      ReadOperand(operation);
    } while (in_.Eat(","));
  }

  void ReadEnclosedOperands(Operation& operation) {
    in_.Expect("(");
    in_.ListUntil(")", [&] { ReadOperand(operation); });
  }

  static void AddOperandTypes(Operation& operation, std::vector<Type> types) {
    operation.operand_types.reserve(types.size());
    for (Type& type : types) operation.operand_types.emplace_back(std::move(type));
  }

  void ReadSignature(Operation& operation) {
    Signature signature = values_.ReadSignature();
    AddOperandTypes(operation, std::move(signature.inputs));
    operation.result_types = std::move(signature.results);
  }

  void ReadAttributesAndSignature(Operation& operation) {
    values_.ReadDictionary(operation);
    in_.Expect(":");
    ReadSignature(operation);
  }

  void ReadProperties(Operation& operation) {
    if (!in_.Eat("<")) return;
    values_.ReadDictionary(operation);
    in_.Expect(">");
  }

  void ReadAttributesAfterKeyword(Operation& operation) {
    if (in_.EatWord("attributes")) values_.ReadDictionary(operation);
  }

  // A declaration of a function names none.
  void ReadArguments(Region& region) {
    in_.Expect("(");
    in_.ListUntil(")", [&] {
      if (in_.Peek() == '%') {
        region.arguments.push_back({in_.Name('%'), 1});
        in_.Expect(":");
      }
      region.argument_types.push_back(values_.ReadType());
      if (in_.Peek() == '{') in_.Bracketed();
      ReadLocation();
    });
  }

  // `region` has the arguments that hold if its block names none.
  void ReadRegion(Operation& operation, Region region = {}) {
    const size_t at = in_.Here();
    if (++depth_ > kMaxNesting) {
      in_.Fail(at, absl::StrCat("regions nest too deeply: the limit is ", kMaxNesting));
    }
    in_.Expect("{");
    if (in_.Peek() == '^') {
      in_.Name('^');
      region = {};
      if (in_.Peek() == '(') ReadArguments(region);
      in_.Expect(":");
    }
    if (region.arguments.size() != region.argument_types.size()) {
      in_.Fail(at, "each argument of this region needs a name and a type");
    }
    while (!in_.AtEnd() && in_.Peek() != '}') {
      if (in_.Peek() == '^') in_.Fail(in_.Here(), "TOSA has no branches between blocks");
      ReadOperation(region.operations.emplace_back());
    }
    in_.Expect("}");
    --depth_;
    operation.regions.push_back(std::move(region));
  }

  void ReadOperation(Operation& operation) {
    operation.at = in_.Here();
    if (++operation_count_ > kMaxNodes) {
      in_.Fail(operation.at, absl::StrCat("the file has over ", kMaxNodes, " operations"));
    }
    if (in_.Peek() == '%') {
      in_.ListUntil("=", [&] { operation.results.push_back(ReadValueName(":", 1)); });
    }
    if (in_.Peek() == '"') {
      ReadGenericForm(operation);
    } else {
      ReadCustomForm(operation);
    }
    operation.location = ReadLocation();
    if (operation.operands.size() != operation.operand_types.size()) {
      in_.Fail(operation.at,
               absl::StrCat("there are ", operation.operands.size(), " operands, but ",
                            operation.operand_types.size(), " types for them"));
    }
  }

  void ReadGenericForm(Operation& operation) {
    operation.name = in_.String();
    ReadEnclosedOperands(operation);
    ReadProperties(operation);
    if (in_.Eat("(")) in_.ListUntil(")", [&] { ReadRegion(operation); });
    ReadAttributesAndSignature(operation);
  }

  void ReadCustomForm(Operation& operation) {
    const size_t at = in_.Here();
    if (in_.PeekWord().empty()) in_.FailExpecting("an operation");
    std::string& name = operation.name = in_.Word();
    if (name == "module") name = "builtin.module";
    if (name == "return" || name == "call") name = "func." + name;
    if (name == "builtin.module") {
      if (in_.Peek() == '@') values_.ReadSymbol();
      ReadAttributesAfterKeyword(operation);
      ReadRegion(operation);
    } else if (name == "func.func") {
      ReadFunction(operation);
    } else if (name == "func.return" || name == "tosa.yield") {
      values_.ReadDictionary(operation);
      ReadOperands(operation);
      values_.ReadDictionary(operation);
      if (in_.Eat(":")) AddOperandTypes(operation, values_.ReadTypes());
    } else if (name == "func.call") {
      operation.attributes.emplace_back("callee", values_.ReadSymbol());
      ReadEnclosedOperands(operation);
      ReadAttributesAndSignature(operation);
    } else if (name == "tensor.cast") {
      ReadCast(operation);
    } else if (name == "tosa.cond_if") {
      ReadBranch(operation);
    } else if (name == "tosa.while_loop") {
      ReadLoop(operation);
    } else if (name.starts_with("tosa.variable")) {
      ReadVariableForm(operation);
    } else if (name.starts_with("tosa.")) {
      ReadOperands(operation);
      ReadProperties(operation);
      ReadAttributesAndSignature(operation);
    } else {
      in_.Fail(at, absl::StrCat("'", name, "' is no TOSA operation",
                                name.find('.') == std::string::npos
                                    ? ""
                                    : ", and others are read only as mlir-opt "
                                      "--mlir-print-op-generic writes them"));
    }
  }

  void ReadFunction(Operation& operation) {
    if (in_.Peek() != '@') {
      operation.attributes.emplace_back("sym_visibility", values_.ReadAttribute());
    }
    operation.attributes.emplace_back("sym_name", values_.ReadSymbol());
    Region body;
    ReadArguments(body);
    Signature signature = {body.argument_types, {}};
    if (in_.Eat("->")) signature.results = values_.ReadResultTypes();
    Attribute& type = operation.attributes.emplace_back("function_type", Attribute()).second;
    type.kind = Attribute::Kind::kSignature;
    type.signature = std::make_shared<const Signature>(std::move(signature));
    ReadAttributesAfterKeyword(operation);
    if (in_.Peek() == '{' && in_.source().text().substr(in_.Here(), 3) != "{-#") {
      ReadRegion(operation, std::move(body));
    }
  }

  void ReadCast(Operation& operation) {
    ReadOperand(operation);
    values_.ReadDictionary(operation);
    in_.Expect(":");
    AddOperandTypes(operation, values_.ReadTypes());
    in_.Expect("to");
    operation.result_types = values_.ReadTypes();
  }

  // (%argument = %operand, ...) gives a region whose arguments have no types yet.
  Region ReadAssignments(Operation& operation) {
    Region region;
    if (!in_.Eat("(")) return region;
    in_.ListUntil(")", [&] {
      region.arguments.push_back({in_.Name('%'), 1});
      in_.Expect("=");
      ReadOperand(operation);
    });
    return region;
  }

  // LLVM 21 gives the types of the results alone. Later versions give those of the operands too.
  void ReadBranch(Operation& operation) {
    ReadOperand(operation);
    Region branch = ReadAssignments(operation);
    operation.operand_types.push_back(in_.Eat(":") ? std::optional(values_.ReadType())
                                                   : std::nullopt);
    if (in_.Peek() == '(') branch.argument_types = values_.ReadResultTypes();
    AddOperandTypes(operation, branch.argument_types);
    if (in_.Eat("->")) operation.result_types = values_.ReadResultTypes();
    ReadRegion(operation, branch);
    if (in_.EatWord("else")) ReadRegion(operation, branch);
    values_.ReadDictionary(operation);
  }

  void ReadLoop(Operation& operation) {
    Region test = ReadAssignments(operation);
    in_.Expect(":");
    ReadSignature(operation);
    for (const std::optional<Type>& type : operation.operand_types) {
      test.argument_types.push_back(*type);
    }
    ReadRegion(operation, std::move(test));
    in_.Expect("do");
    ReadRegion(operation);
    ReadAttributesAfterKeyword(operation);
  }

  // A declaration's type becomes its attribute `type`, which the generic form splits in two.
  void ReadVariableForm(Operation& operation) {
    operation.attributes.emplace_back("name", values_.ReadSymbol());
    values_.ReadDictionary(operation);
    if (in_.Eat(",")) ReadOperand(operation);
    if (in_.Eat("=")) {
      const Attribute value = values_.ReadAttribute();
      operation.attributes.emplace_back("initial_value", value);
      operation.attributes.emplace_back("type", value);
      return;
    }
    in_.Expect(":");
    if (operation.name == "tosa.variable") {
      operation.attributes.emplace_back("type", values_.ReadAttribute());
    } else if (operation.operands.empty()) {
      operation.result_types = values_.ReadTypes();
    } else {
      AddOperandTypes(operation, values_.ReadTypes());
    }
  }

  Scanner in_;
  ValueParser values_;
  Module module_;
  int depth_ = 0;
  size_t operation_count_ = 0;
};

}  // namespace

absl::StatusOr<Module> Parse(const Source& source) { return Parser(source).Read(); }

std::string LocationText(const Source& source, const Module& module, Span location) {
  constexpr int kMaxAliases = 8;
  for (int step = 0; step < kMaxAliases; ++step) {
    const size_t first = source.Of(location).find_first_of("\"#");
    if (first == std::string_view::npos) break;
    Scanner in(source, location.begin + first);
    if (in.Peek() == '"') {
      const std::string text = in.String();
      return in.Eat(":") ? absl::StrCat(text, ":", in.Count()) : text;
    }
    const auto alias = module.locations.find(in.Name('#'));
    if (alias == module.locations.end()) break;
    location = alias->second;
  }
  return "";
}

}  // namespace shapeproof::mlir
