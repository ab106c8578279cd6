#include "engine/prove/verify/input_dims.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "engine/graph/traversal.h"
#include "solver/journal.h"
#include "solver/parser.h"

namespace shapeproof {
namespace {

using Labels = Coverage::Labels;

bool HasOwnProof(const std::string& name) {
  return std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

class DimNamer {
 public:
  DimNamer(const Graph& graph, const InputTypes& inputs, const Coverage& coverage, Domain& domain)
      : graph_(graph), inputs_(inputs), coverage_(coverage), domain_(domain) {}

  void Run() {
    domain_.is_untied =
        coverage_.labels == Labels::kIgnored || coverage_.labels == Labels::kAssumed;
    for (size_t input = 0; input < inputs_.types.size(); ++input) NoteLabels(input);
    for (size_t input = 0; input < inputs_.types.size(); ++input) AddInput(input);
  }

 private:
  int64_t FedSize(size_t input, size_t axis) const {
    return coverage_.feed.empty() ? -1 : coverage_.feed[input][axis];
  }

  void NoteLabels(size_t input) {
    const auto& shape = inputs_.types[input].shape;
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      const auto* label = std::get_if<std::string>(&(*shape)[axis]);
      if (label == nullptr) continue;
      taken_.insert(*label);
      if (label->empty()) {
        first_sizes_.emplace(OwnName(input, axis), FedSize(input, axis));
      } else if (!IsPlaceholder(*label)) {
        first_sizes_.emplace(*label, FedSize(input, axis));
      }
      if (inputs_.stated.contains(input)) stated_labels_.insert(*label);
    }
  }

  std::string OwnName(size_t input, size_t axis) const {
    return absl::StrCat(graph_.values[graph_.inputs[input]].name, "_", axis);
  }

  // A made-up name must not tie this dim to one that the file names.
  std::string NewName(size_t input, size_t axis) {
    std::string name = OwnName(input, axis);
    while (!taken_.insert(name).second) name += "_";
    return name;
  }

  // For a label such as `past + seq`, which is built from simple ones.
  struct Formula {
    size_t dim_count = 0;
    std::optional<Wide> fed_value;
  };
  std::optional<Formula> FormulaOf(const std::string& label) const {
    ExprPool scratch;
    const JournalScope paused(nullptr);  // A journal is of one pool.
    std::set<std::string> used;
    const auto lookup = [&](const std::string& part) -> absl::StatusOr<Expr> {
      if (part == label || !first_sizes_.contains(part) || !HasOwnProof(part)) {
        return absl::NotFoundError(part);
      }
      used.insert(part);
      return coverage_.feed.empty() ? scratch.Symbol(part, {}) : first_sizes_.at(part);
    };
    const absl::StatusOr<Expr> value = ParseExpr(label, lookup);
    if (!value.ok() || used.empty()) return std::nullopt;
    return Formula{used.size(), value->constant()};
  }

  bool Trusts(const Formula& formula, int64_t fed_size) const {
    if (coverage_.labels != Labels::kUsual) return coverage_.labels == Labels::kTrusted;
    return formula.dim_count > 1 && (coverage_.feed.empty() || formula.fed_value == fed_size);
  }

  void AddInput(size_t input) {
    const DeclaredType& type = inputs_.types[input];
    InputSpec spec = {graph_.inputs[input], {type.dtype}};
    if (type.shape) spec.type.shape.emplace();
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      const DeclaredDim& dim = (*type.shape)[axis];
      const auto* size = std::get_if<int64_t>(&dim);
      spec.type.shape->emplace_back(size != nullptr ? *size : 0);
      spec.dims.push_back(size != nullptr ? -1 : DimOf(input, axis, std::get<std::string>(dim)));
    }
    domain_.inputs.push_back(std::move(spec));
  }

  int Add(InputDim dim) {
    domain_.dims.push_back(std::move(dim));
    return static_cast<int>(domain_.dims.size()) - 1;
  }

  int DimOf(size_t input, size_t axis, const std::string& label) {
    if (IsPlaceholder(label)) {
      const std::string name = NewName(input, axis);
      return Add({name, label.empty() ? name : label});
    }
    const bool stated = inputs_.stated.contains(input);
    const int64_t size = FedSize(input, axis);
    const std::optional<Formula> formula = FormulaOf(label);
    const bool derived = formula && (stated || Trusts(*formula, size));
    const auto key = std::tuple(label, size, derived);
    const auto same = places_.find(key);
    if (same != places_.end() && (stated || !domain_.is_untied)) {
      domain_.dims[same->second].stated |= stated;
      return same->second;
    }
    // The dim that is worked out from the label needs that for its name.
    const bool reserved = formula && (stated_labels_.contains(label) ||
                                      (!coverage_.feed.empty() && formula->dim_count > 1));
    const bool has_label = derived || (!reserved && named_.insert(label).second);
    const int place = Add({.name = has_label ? label : NewName(input, axis),
                           .label = label,
                           .derived = derived,
                           .stated = stated});
    places_.emplace(key, place);
    return place;
  }

  const Graph& graph_;
  const InputTypes& inputs_;
  const Coverage& coverage_;
  Domain& domain_;
  std::set<std::string> taken_;
  std::set<std::string> stated_labels_;
  std::set<std::string> named_;                 // The labels that a dim has for its name.
  std::map<std::string, int64_t> first_sizes_;  // In the feed, of the first axis with each label.
  std::map<std::tuple<std::string, int64_t, bool>, int> places_;
};

// By dim: 1 while each node that reads an input with it is a Concat along it, and then -1.
void NoteJoins(const Node& node, const std::map<ValueId, const InputSpec*>& inputs,
               std::vector<int>& joins) {
  for (const ValueId id : node.inputs) {
    if (!inputs.contains(id) || node.op == "Shape") continue;
    const std::vector<int>& dims = inputs.at(id)->dims;
    const auto along = AttributeOr<int64_t>(node.attributes, "axis", 0);
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (dims[axis] < 0 || joins[dims[axis]] < 0) continue;
      const bool is_along = along == axis || along == axis - std::ssize(dims);
      joins[dims[axis]] = node.op == "Concat" && is_along ? 1 : -1;
    }
  }
}

// By dim: whether it is the length of a cache, which is empty on a decoder's first step.
std::vector<bool> Caches(const Graph& graph, const Domain& domain) {
  std::map<ValueId, const InputSpec*> inputs;
  for (const InputSpec& input : domain.inputs) inputs[input.value] = &input;
  std::vector<int> joins(domain.dims.size());
  ForEachNode(graph, [&](const Node& node) { NoteJoins(node, inputs, joins); });
  std::vector<bool> only_in_caches(joins.size(), true);
  for (const InputSpec& input : domain.inputs) {
    const std::string& name = graph.values[input.value].name;
    const bool is_cache = absl::StrContains(name, "past") || absl::StrContains(name, "cache");
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      // The last axis but one is the length.
      if (input.dims[axis] < 0 || (is_cache && axis > 0 && axis + 2 == input.dims.size())) continue;
      only_in_caches[input.dims[axis]] = false;
    }
  }
  std::vector<bool> caches;
  for (size_t i = 0; i < joins.size(); ++i) {
    const std::string& label = domain.dims[i].label;
    caches.push_back(joins[i] > 0 || only_in_caches[i] ||
                     (HasOwnProof(label) && absl::StartsWith(label, "past")));
  }
  return caches;
}

}  // namespace

// Exporters write these for every dim that varies, so they say nothing of which are equal.
bool IsPlaceholder(const std::string& label) {
  constexpr std::array kWords = {"",    "none", "null", "nil", "nan", "unk",     "unknown",  "*",
                                 "any", "_",    "-",    "n/a", "dyn", "dynamic", "undefined"};
  return std::ranges::count(kWords, absl::AsciiStrToLower(absl::StripAsciiWhitespace(label))) > 0;
}

void NameInputDims(const Graph& graph, const InputTypes& inputs, const Coverage& coverage,
                   Domain& domain) {
  DimNamer(graph, inputs, coverage, domain).Run();
}

std::vector<Interval> CoveredSizes(const Graph& graph, const Domain& domain,
                                   const Coverage& coverage) {
  std::vector<Interval> sizes(domain.dims.size(), coverage.sizes);
  if (!coverage.empty_caches) return sizes;
  const std::vector<bool> caches = Caches(graph, domain);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (caches[i]) sizes[i].low = 0;
  }
  for (size_t input = 0; input < coverage.feed.size(); ++input) {
    const std::vector<int>& dims = domain.inputs[input].dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const int64_t size = coverage.feed[input][axis];
      if (dims[axis] < 0 || sizes[dims[axis]].Contains(size)) continue;
      sizes[dims[axis]] = size == 0 ? Interval{0, 0} : Interval{1, kMaxElements};
    }
  }
  return sizes;
}

}  // namespace shapeproof
