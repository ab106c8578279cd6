#include "engine/prove/explain/fed_indices.h"

#include <set>

namespace shapeproof {
namespace {

struct Source {
  const InputSpec* input = nullptr;
  bool is_part = false;
};

// The input whose elements `id` holds, if it is only moved or cast on the way.
Source SourceOf(ValueId id, const Inquiry& inquiry) {
  Source source;
  while (const Node* node = inquiry.dataflow.Producer(id)) {
    const absl::StatusOr<const Rule*> rule = FindRule(*node);
    const bool cuts = node->op == "Gather" || node->op == "Slice" || node->op == "Split" ||
                      node->op == "ArrayFeatureExtractor";
    const bool keeps = node->op == "Cast" || node->op == "Transpose" || node->op == "Expand" ||
                       (node->op == "TopK" && id == node->outputs[0]);
    if (!rule.ok() || !((*rule)->is_view() || cuts || keeps)) return {};
    source.is_part |= cuts;
    id = node->inputs[0];
  }
  for (const InputSpec& input : inquiry.analysis.domain.inputs) {
    if (input.value == id && IsInteger(input.type.dtype)) source.input = &input;
  }
  return source;
}

// Whether the values that a check allows are the very range that is right for all of that input.
bool AreCategoriesOfAll(const ElementCondition& wanted, const TensorInfo& checked,
                        const InputSpec& input) {
  return !wanted.categories && wanted.low[0].range().low >= 0 && checked.shape &&
         Product(*checked.shape).Is(Product(*input.type.shape));
}

}  // namespace

FedIndices FindFedIndices(const Inquiry& inquiry) {
  const Domain& domain = inquiry.analysis.domain;
  FedIndices found;
  std::set<const InputSpec*> uneven;
  for (const Finding& finding : inquiry.analysis.findings) {
    if (finding.outcome != Outcome::kRuntime) continue;
    if (finding.dtypes != inquiry.analysis.dtypes) continue;
    const Decided* record = RecordOf(inquiry.analysis, finding);
    const ElementCondition* wanted =
        record != nullptr && record->obligation.elements ? &*record->obligation.elements : nullptr;
    const bool is_plain = wanted != nullptr && !wanted->forbidden && wanted->low.size() == 1 &&
                          IsOverDims(wanted->low[0], domain) && IsOverDims(wanted->high[0], domain);
    const Source source =
        is_plain ? SourceOf(finding.at->inputs[wanted->input], inquiry) : Source();
    if (finding.constraint.ends_with(".known_category") &&
        (source.input == nullptr ||
         !AreCategoriesOfAll(*wanted, inquiry.analysis.values[finding.at->inputs[wanted->input]],
                             *source.input))) {
      found.differ_within_an_input = true;
      continue;
    }
    if (source.input == nullptr) {
      found.are_all_checks = false;
      continue;
    }
    const Bounds ends = {wanted->low[0], wanted->high[0]};
    Bounds& range = found.ranges.emplace(source.input, ends).first->second;
    if (source.is_part && !range.high.Is(ends.high)) uneven.insert(source.input);
    range = {Max(range.low, ends.low), Min(range.high, ends.high)};
  }
  for (const InputSpec* input : uneven) found.ranges.erase(input);
  found.differ_within_an_input |= !uneven.empty();
  return found;
}

}  // namespace shapeproof
