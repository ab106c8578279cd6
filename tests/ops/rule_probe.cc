// Answers questions about rules, for tests/ops/test_schemas.py. Each line of input is
//   OPERATOR OPSET [DTYPE_NUMBER]... [INT_ATTRIBUTE=VALUE]...
// and gets a line of JSON: the rule's signature if there are no dtypes, and otherwise the outputs'
// dtypes. It is null where there is no rule, or the rule refuses those dtypes.
// Opset 0 stands for the newest of the operator's domain.

#include <algorithm>
#include <iostream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "ops/lang/interpreter.h"
#include "ops/lang/pattern.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

// The inputs have no shapes, so what asks for one is passed over.
bool RefusesTypes(Interpreter& interpreter, const Term& term) {
  const std::vector<Term>& args = term.args();
  if (term.kind() == TermKind::kAnd) {
    return std::ranges::any_of(args, [&](const Term& t) { return RefusesTypes(interpreter, t); });
  }
  bool holds = true;
  if (term.kind() == TermKind::kIf) {
    return interpreter.Evaluate(args[0], holds).ok() &&
           RefusesTypes(interpreter, args[holds ? 1 : 2]);
  }
  return interpreter.Evaluate(term, holds).ok() && !holds &&
         !Search(Wildcard("tensor").dtype(), term).empty();
}

std::string Signature(const Rule& rule) {
  std::vector<std::string> attributes;
  attributes.reserve(rule.attributes().size());
  for (const auto& [name, term] : rule.attributes()) {
    attributes.push_back(absl::StrCat("\"", name, "\""));
  }
  std::vector<std::string> defaults;
  for (const auto& [name, value] : rule.defaults()) {
    std::string& text = defaults.emplace_back(absl::StrCat("\"", name, "\": "));
    if (const auto* number = std::get_if<int64_t>(&value)) absl::StrAppend(&text, *number);
    if (const auto* real = std::get_if<float>(&value)) absl::StrAppendFormat(&text, "%.17g", *real);
    if (const auto* word = std::get_if<std::string>(&value)) text += '"' + *word + '"';
  }
  const auto most = [](bool variadic, size_t count) {
    return variadic ? std::string("null") : absl::StrCat(count);
  };
  return absl::StrCat(R"({"min_inputs": )", rule.required_inputs(), R"(, "max_inputs": )",
                      most(rule.variadic_inputs(), rule.inputs().size()), R"(, "max_outputs": )",
                      most(rule.variadic_outputs(), rule.outputs().size()), R"(, "attributes": [)",
                      absl::StrJoin(attributes, ", "), R"(], "defaults": {)",
                      absl::StrJoin(defaults, ", "), "}}");
}

std::string OutputTypes(const Rule& rule, const std::vector<TensorInfo>& inputs,
                        const Attributes& attributes) {
  Operands operands = {Tensors(inputs.size()), &attributes};
  for (size_t i = 0; i < inputs.size(); ++i) operands.inputs[i] = &inputs[i];
  Interpreter interpreter(operands);
  for (const Constraint& requirement : rule.requirements()) {
    if (!requirement.advisory && RefusesTypes(interpreter, requirement.term)) return "null";
  }
  std::vector<int> numbers;
  numbers.reserve(rule.outputs().size());
  for (const OutputDefinition& output : rule.outputs()) {
    DType dtype = DType::kUnknown;
    if (output.dtype) interpreter.Evaluate(*output.dtype, dtype).IgnoreError();
    numbers.push_back(static_cast<int>(dtype));
  }
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

std::string Answer(const std::string& question) {
  std::istringstream words(question);
  std::string op;
  int opset = 0;
  words >> op >> opset;
  const size_t dot = op.rfind('.');
  const std::string domain = dot == std::string::npos ? "" : op.substr(0, dot);
  const absl::StatusOr<const Rule*> rule = Registry::BuiltIn().Find(
      domain, op.substr(dot + 1), opset == 0 ? NewestOpset(domain) : opset);
  if (!rule.ok()) return "null";
  std::vector<TensorInfo> inputs;
  Attributes attributes;
  for (std::string word; words >> word;) {
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      attributes[word.substr(0, equals)] = int64_t{std::stoi(word.substr(equals + 1))};
    } else {
      inputs.push_back({.dtype = DTypeFromNumber(std::stoi(word))});
      // Only a shape tells such a rule that it has a tensor.
      if ((*rule)->takes_containers()) inputs.back().shape.emplace();
    }
  }
  return inputs.empty() ? Signature(**rule) : OutputTypes(**rule, inputs, attributes);
}

}  // namespace
}  // namespace shapeproof

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << shapeproof::Answer(line) << '\n';
  }
}
