// A user's declaration becomes an ordinary Rule.

#include <cctype>
#include <set>
#include <shapeproof/operator.hpp>

#include "engine/api/dtype_links.h"
#include "engine/api/term_state.h"
#include "engine/api/user_kernel.h"
#include "engine/prove/report/rule_text.h"
#include "ops/lang/pattern.h"
#include "ops/onnx/common.h"
#include "ops/registry.h"
#include "ops/shapes/contents.h"

namespace shapeproof {
namespace {

bool Contains(const std::vector<Term>& terms, const Term& wanted) {
  return std::ranges::any_of(terms,
                             [&](const Term& own) { return Match(own, wanted).has_value(); });
}

// The kind of attribute that takes this value, and what constraints read it as.
std::pair<AttributeKind, Sort> KindOf(const Attribute& value) {
  using enum AttributeKind;
  if (std::holds_alternative<int64_t>(value)) return {kInt, Sort::kInteger};
  if (std::holds_alternative<Ints>(value)) return {kInts, Sort::kList};
  if (std::holds_alternative<std::string>(value)) return {kString, Sort::kString};
  if (std::holds_alternative<float>(value)) return {kFloat, Sort::kForKernel};
  if (std::holds_alternative<StoredTensor>(value)) return {kTensor, Sort::kForKernel};
  const bool floats = std::holds_alternative<std::vector<float>>(value);
  return {floats ? kFloatList : kStringList, Sort::kForKernel};
}

std::optional<Term> LiteralOf(const Attribute& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return text->c_str();
  if (const auto* list = std::get_if<Ints>(&value)) return List({list->begin(), list->end()});
  return std::nullopt;
}

class Declaration {
 public:
  explicit Declaration(const std::string& name) : rule_(name) {
    const size_t dot = name.rfind('.');
    if (dot == std::string::npos || dot == 0 || name.starts_with("ai.onnx.") ||
        name.starts_with("shapeproof.")) {
      Fail("its name must start with a domain of your own, as in com.example.Gather");
    }
    CheckIdentifier(name.substr(dot + 1));
  }

  Term AddInput(const std::string& name, bool optional) {
    if (!optional && required_ < std::ssize(inputs_)) Fail("optional inputs must come last");
    required_ += optional ? 0 : 1;
    return inputs_.emplace_back(Input(static_cast<int>(inputs_.size()), TakeName(name)));
  }

  Term AddOutput(const std::string& name) {
    return outputs_.emplace_back(Output(static_cast<int>(outputs_.size()), TakeName(name)));
  }

  api::Term AddAttribute(const std::string& name, const api::Attribute& given, bool required) {
    // A required attribute's value only shows its kind, and there is no empty tensor to store.
    const bool blank = required && std::holds_alternative<api::Tensor>(given);
    const Attribute value = blank ? StoredTensor() : Unwrap(given);
    const auto [kind, sort] = KindOf(value);
    const std::optional<Term> fallback = required ? std::nullopt : LiteralOf(value);
    const Term term = fallback ? Attr(kind, TakeName(name), *fallback) : Attr(kind, TakeName(name));
    rule_.Accepts({term});
    if (required) {
      rule_.Require(name, onnx::IsGiven(term));
    } else {
      kernel_.defaults[name] = Publish(value);
    }
    if (!std::holds_alternative<api::DType>(given)) return Publish(term, sort);
    const Term dtype = Call("dtype", DTypeFromNumber, term);
    rule_.Require(name, Saying(dtype != DType::kUnknown, "{} is not a dtype", {term}));
    return Publish(dtype, Sort::kDType);
  }

  Term AddAxis(const std::string& name, const Term& input, int64_t fallback) {
    const Term written = Unwrap(AddAttribute(name, fallback, false), Sort::kInteger);
    const Term axis = Named(name.c_str(), onnx::Axis(written, input).args()[0]);
    Require(name, onnx::IsAxis(written, input.rank()), "");
    rule_.Param(name, axis);
    return axis;
  }

  void Require(const std::string& id, const Term& condition, const std::string& explanation) {
    CheckIdentifier(id);
    CheckReadsInputs(condition);
    rule_.Require(id, condition, explanation.c_str());
  }

  void Guarantee(const std::string& id, const Term& condition, const std::string& explanation) {
    CheckIdentifier(id);
    rule_.Guarantee(id, Definitions(condition), explanation.c_str());
  }

  void SetKernel(api::Kernel function) { kernel_.function = std::move(function); }

  void Register() const {
    Rule rule = rule_;
    rule.Takes(inputs_, required_);
    if (outputs_.empty()) Fail("it has no output");
    // The kernel may rely on these, and so may the proof.
    RequireIntegers(rule);
    if (outputs_.size() > 1) rule.Require("output_count", OutputCount() == std::ssize(outputs_));
    for (size_t i = 0; i < outputs_.size(); ++i) RequireSizes(rule, i);
    UserKernel kernel = kernel_;
    kernel.input_count = inputs_.size();
    OrThrow(Registry::Register(std::move(rule)));
    AddUserKernel(rule_.op(), std::move(kernel));
  }

 private:
  template <typename... Parts>
  [[noreturn]] void Fail(const Parts&... parts) const {
    Throw("operator '", rule_.op(), "': ", parts...);
  }

  void CheckIdentifier(const std::string& name) const {
    const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || !std::ranges::all_of(name, is_word)) {
      Fail("'", name, "' must be made of letters, digits and underscores");
    }
  }

  const char* TakeName(const std::string& name) {
    CheckIdentifier(name);
    if (!taken_.insert(name).second) Fail("the name '", name, "' is taken");
    return name.c_str();
  }

  void CheckReadsInputs(const Term& term) const {
    std::vector<Term> own = inputs_;
    for (const auto& [name, attribute] : rule_.attributes()) own.push_back(attribute);
    std::vector<Term> read = DimsIn(term);
    for (const TermKind kind : {TermKind::kInput, TermKind::kAttribute, TermKind::kOutput}) {
      for (const Term& part : PartsOf(term, kind)) read.push_back(part);
    }
    for (const Term& part : read) {
      if (Contains(own, part)) continue;
      Fail("'", ToString(term), "' reads '", part.name(),
           "', which is not one of its inputs or attributes");
    }
  }

  // The guarantee, as Rule reads it.
  Term Definitions(const Term& term) {
    const std::vector<Term>& args = term.args();
    if (term.kind() == TermKind::kAnd) return Definitions(args[0]) && Definitions(args[1]);
    if (term.kind() == TermKind::kElements) {
      return Definitions(args[0].contents() == Call("between", Between, args[1], args[2]));
    }
    const bool equates = term.kind() == TermKind::kInfix && term.name() == "==";
    const std::string aspect = equates && args[0].kind() == TermKind::kMember ? args[0].name() : "";
    if ((aspect != "dtype" && aspect != "shape" && aspect != "contents") ||
        !Contains(outputs_, args[0].args()[0])) {
      Fail("the guarantee '", ToString(term),
           "' is not output.dtype() == ..., output.shape() == ... or AllWithin(output, ...)");
    }
    CheckReadsInputs(args[1]);
    if (!taken_.insert(ToString(args[0])).second) Fail(ToString(args[0]), " is guaranteed twice");
    return term;
  }

  // For each input whose elements must lie in a range, unless the user has said as much.
  void RequireIntegers(Rule& rule) const {
    for (const Constraint& requirement : rule_.requirements()) {
      for (const Term& range : PartsOf(requirement.term, TermKind::kElements)) {
        const Term& input = range.args()[0];
        size_t position = 0;
        while (inputs_[position].name() != input.name()) ++position;
        if (TakesOnlyIntegers(rule, position)) continue;
        const Term is_integer = onnx::IsType(input, onnx::kIntegers);
        rule.Require(input.name() + "_type", std::cmp_less(position, required_)
                                                 ? is_integer
                                                 : If(input.present(), is_integer));
      }
    }
  }

  bool TakesOnlyIntegers(const Rule& rule, size_t input) const {
    const std::vector<TensorInfo> tensors(inputs_.size());
    const Attributes none;
    Operands operands = {Tensors(inputs_.size()), &none};
    for (int i = 0; i < required_; ++i) operands.inputs[i] = &tensors[i];
    operands.inputs[input] = &tensors[input];
    const DTypeLinks links = DTypeLinks::Of(rule, operands);
    for (int number = 1; number < kDTypeCount; ++number) {
      const DType dtype = DTypeFromNumber(number);
      if (links.Allows(input, dtype) && !onnx::kIntegers.Contains(dtype)) return false;
    }
    return true;
  }

  void RequireSizes(Rule& rule, size_t output) const {
    const std::string& name = outputs_[output].name();
    const std::vector<OutputDefinition>& defined = rule_.outputs();
    if (output >= defined.size() || !defined[output].dtype || !defined[output].shape) {
      Fail("it must guarantee both ", name, ".dtype() and ", name, ".shape()");
    }
    const Term& shape = *defined[output].shape;
    if (shape.kind() == TermKind::kMember && shape.name() == "shape") return;
    const Term sizes = Named((name + "_shape").c_str(), shape);
    rule.Require(name + "_sizes",
                 ForAll("d", 0, sizes.size(), [&](const Term& d) { return sizes[d] >= 0; }));
  }

  Rule rule_;
  std::vector<Term> inputs_;
  int required_ = 0;
  std::vector<Term> outputs_;
  std::set<std::string> taken_;  // The names, and the aspects of outputs that are guaranteed.
  UserKernel kernel_;
};

}  // namespace

namespace api {

struct Operator::State {
  Declaration declaration;
};

Operator::Operator(const std::string& name)
    : state_(std::make_unique<State>(State{Declaration(name)})) {}
Operator::Operator(Operator&&) noexcept = default;
Operator& Operator::operator=(Operator&&) noexcept = default;
Operator::~Operator() = default;

Term Operator::Input(const std::string& name) {
  return Publish(state_->declaration.AddInput(name, false), Sort::kTensor);
}

Term Operator::OptionalInput(const std::string& name) {
  return Publish(state_->declaration.AddInput(name, true), Sort::kTensor);
}

Term Operator::Output(const std::string& name) {
  return Publish(state_->declaration.AddOutput(name), Sort::kTensor);
}

Term Operator::AddAttribute(const std::string& name, const Attribute& value, bool required) {
  return state_->declaration.AddAttribute(name, value, required);
}

Term Operator::Axis(const std::string& name, const Term& input, int64_t fallback) {
  return Publish(state_->declaration.AddAxis(name, Unwrap(input, Sort::kTensor), fallback),
                 Sort::kInteger);
}

Operator& Operator::Require(const std::string& id, const Term& condition,
                            const std::string& explanation) {
  state_->declaration.Require(id, Unwrap(condition, Sort::kElementCondition), explanation);
  return *this;
}

Operator& Operator::Guarantee(const std::string& id, const Term& condition,
                              const std::string& explanation) {
  state_->declaration.Guarantee(id, Unwrap(condition, Sort::kElementCondition), explanation);
  return *this;
}

Operator& Operator::CpuKernel(Kernel kernel) {
  state_->declaration.SetKernel(std::move(kernel));
  return *this;
}

void Operator::Register() const { state_->declaration.Register(); }

std::vector<std::string> OperatorNames() { return Registry::BuiltIn().Names(); }

std::string OperatorText(const std::string& name) {
  return OrThrow(shapeproof::OperatorText(name));
}

std::string OperatorReference(const std::vector<std::string>& names) {
  return OrThrow(shapeproof::OperatorReference(names));
}

}  // namespace api
}  // namespace shapeproof
