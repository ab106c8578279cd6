#include "tests/ops/constraints/mutator.h"

#include <algorithm>
#include <span>

#include "ops/lang/pattern.h"

namespace shapeproof {
namespace {

using enum DType;
using Kind = TrialInput::Kind;

// More than TOSA's level 8k allows.
constexpr size_t kManyInputs = 66;
constexpr size_t kMaxListSize = 10;

}  // namespace

Mutator::Mutator(const Rule& rule, uint32_t seed) : rule_(rule), random_(seed) {
  for (const auto& [name, term] : rule.attributes()) attributes_.push_back(term);
  for (const Constraint& requirement : rule.requirements()) {
    std::vector<Term>& read = read_by_[requirement.id];
    for (const TermKind kind : {TermKind::kInput, TermKind::kAttribute}) {
      for (const Term& part : PartsOf(requirement.term, kind)) {
        if (std::ranges::count(read, part.name(), &Term::name) == 0) read.push_back(part);
      }
    }
    for (const Term& literal : PartsOf(requirement.term, TermKind::kLiteral)) {
      int64_t number = 0;
      std::string word;
      if (Unpack(literal.literal(), number).ok() && number > 4 && number < INT64_MAX) {
        numbers_.insert(numbers_.end(), {number, number + 1});
      }
      if (Unpack(literal.literal(), word).ok() && word.find(' ') == std::string::npos) {
        words_.push_back(word);
      }
    }
  }
  std::ranges::sort(words_);
  words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
}

int64_t Mutator::Size() {
  const size_t way = Below(8);
  if (way == 0) return Any(numbers_);
  if (way < 3 && !sizes_.empty()) return Any(sizes_);
  return way < 5 ? 1 : static_cast<int64_t>(Below(5));
}

int64_t Mutator::Number() { return Below(6) == 0 ? -Size() : Size(); }

DType Mutator::AnyDType() {
  std::vector<DType> common = {kF32, kI64, kI32, kI8, kBool, kIndex, kI16};
  return Below(2) == 0 ? Any(common) : static_cast<DType>(1 + Below(static_cast<size_t>(kIndex)));
}

void Mutator::ChangeList(Ints& list, int64_t value) {
  const size_t way = Below(6);
  if (way == 0) {
    list.assign(Below(Below(2) == 0 ? 5 : kMaxListSize - 1), Below(2) == 0 ? 1 : value);
  } else if (list.empty() || (way == 1 && list.size() < kMaxListSize)) {
    list.insert(list.begin() + static_cast<ptrdiff_t>(Below(list.size() + 1)), value);
  } else if (way == 2) {
    list.erase(list.begin() + static_cast<ptrdiff_t>(Below(list.size())));
  } else {
    Any(list) = value;
  }
}

void Mutator::ChangeInput(TrialNode& node, size_t position) {
  if (position >= node.inputs.size()) node.inputs.resize(position + 1, {Kind::kLeftOut});
  TrialInput& input = node.inputs[position];
  const size_t way = input.kind == Kind::kLeftOut ? 10 : Below(12);
  if (way < 2) {
    input.dtype = Below(3) == 0 ? Any(node.inputs).dtype : AnyDType();
  } else if (way < 7) {
    ChangeList(input.shape, Size());
  } else if (way < 9) {
    ChangeList(input.values, Number());
    if (input.values.empty() || Below(2) == 0) input.values = {Below(2) == 0 ? 0 : Number()};
  } else if (way == 9) {
    input.shape = Below(2) == 0 ? Any(node.inputs).shape : Shape{1};
  } else if (way == 10) {
    input = Any(node.inputs);
  } else {
    input.kind = static_cast<Kind>(Below(7));
    input.second = input.shape;
    ChangeList(input.second, Size());
  }
}

// Dtypes and sizes that are equal often have to stay so.
void Mutator::ChangeEverywhere(TrialNode& node) {
  TrialInput model = node.inputs.empty() ? TrialInput() : Any(node.inputs);
  if (model.shape.empty() || Below(2) == 0) {
    const DType dtype = AnyDType();
    const bool all = Below(2) == 0;
    for (TrialInput& input : std::span(node.inputs).subspan(Below(2) % (node.inputs.size() + 1))) {
      if (all ? input.dtype != kIndex : input.dtype == model.dtype) input.dtype = dtype;
    }
    for (const Term& attribute : attributes_) {
      if (!all || !attribute.name().ends_with("type")) continue;
      node.attributes[attribute.name()] = static_cast<int64_t>(dtype);
    }
    return;
  }
  const int64_t old = Any(model.shape), size = Size();
  for (TrialInput& input : node.inputs) std::ranges::replace(input.shape, old, size);
}

void Mutator::ChangeAttribute(TrialNode& node, const Term& declared) {
  const std::string& name = declared.name();
  if (Below(8) == 0 && node.attributes.erase(name) > 0) return;
  Ints list = AttributeOr(node.attributes, name, Ints());
  ChangeList(list, Number());
  int64_t kind = 0;
  Unpack(declared.args()[0].literal(), kind).IgnoreError();
  Attribute& value = node.attributes[name];
  switch (static_cast<AttributeKind>(kind)) {
    case AttributeKind::kInt:
      value = name.ends_with("type") || Below(8) == 0 ? static_cast<int64_t>(AnyDType()) : Number();
      break;
    case AttributeKind::kInts:
      value = list;
      break;
    case AttributeKind::kFloat:
      value = static_cast<float>(Number());
      break;
    case AttributeKind::kString:
      value = Any(words_);
      break;
    case AttributeKind::kTensor:
      value = Filled(AnyDType(), Shape(Below(3), 1 + static_cast<int64_t>(Below(2))), {Number()});
      break;
    case AttributeKind::kFloatList:
      value = std::vector<float>(list.begin(), list.end());
      break;
    case AttributeKind::kStringList:
      value = std::vector<std::string>(Below(7), Any(words_));
      break;
  }
}

void Mutator::Change(TrialNode& node, const std::string& id) {
  sizes_.clear();
  for (const TrialInput& x : node.inputs)
    sizes_.insert(sizes_.end(), x.shape.begin(), x.shape.end());
  const size_t way = Below(20);
  if (std::vector<Term>& read = read_by_[id]; !read.empty() && Below(2) > 0) {
    const Term& operand = Any(read);
    int64_t position = 0;
    if (operand.kind() == TermKind::kAttribute) return ChangeAttribute(node, operand);
    if (Unpack(operand.args()[0].literal(), position).ok()) ChangeInput(node, position);
  } else if (way == 0) {
    node.outputs = 1 + static_cast<int>(Below(rule_.outputs().size() + 1));
  } else if (way == 1) {
    const bool has_limit = rule_.variadic_inputs() && rule_.op().starts_with("tosa.");
    const size_t count = has_limit && Below(8) == 0          ? kManyInputs
                         : node.inputs.size() == kManyInputs ? 1
                                                             : node.inputs.size() + Below(3);
    node.inputs.resize(std::max<size_t>(count, 1) - 1,
                       node.inputs.empty() ? TrialInput() : TrialInput(Any(node.inputs)));
  } else if (way >= 12 && !attributes_.empty()) {
    ChangeAttribute(node, Any(attributes_));
  } else if (way < 4 || node.inputs.empty()) {
    ChangeEverywhere(node);
  } else {
    ChangeInput(node, Below(node.inputs.size()));
  }
}

}  // namespace shapeproof
