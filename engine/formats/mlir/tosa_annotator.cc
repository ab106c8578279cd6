#include "engine/formats/mlir/tosa_annotator.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ops/control_flow.h"

namespace shapeproof {
namespace {

using Dims = std::optional<std::vector<DeclaredDim>>;

// With `?` for each dim that is not a size.
Dims SizesOf(Dims dims) {
  for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
    if (!std::holds_alternative<int64_t>((*dims)[axis])) (*dims)[axis] = "";
  }
  return dims;
}

// What is true of both.
Dims Join(Dims a, const Dims& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  for (size_t axis = 0; axis < a->size(); ++axis) {
    if ((*a)[axis] != (*b)[axis]) (*a)[axis] = "";
  }
  return a;
}

// The declared dims, with what the inferred ones add.
Dims Refined(Dims declared, const Dims& inferred) {
  if (!declared) return inferred;
  if (!inferred || inferred->size() != declared->size()) return declared;
  for (size_t axis = 0; axis < declared->size(); ++axis) {
    if ((*declared)[axis] == DeclaredDim("")) (*declared)[axis] = (*inferred)[axis];
  }
  return declared;
}

// Pairs of values whose types are kept in step.
using Ties = std::vector<std::pair<ValueId, ValueId>>;

// A result is tied to what is yielded for it, and in a loop to the whole of its way round.
void TieControlFlow(const std::vector<Node>& nodes, Ties& ties) {
  for (const Node& node : nodes) {
    const auto tie = [&](const std::vector<ValueId>& ids) {
      for (size_t i = 0; i < std::min(ids.size(), node.outputs.size()); ++i) {
        ties.emplace_back(ids[i], node.outputs[i]);
      }
    };
    for (const auto& [name, body] : node.bodies) {
      const ControlFlow& flow = *FindControlFlow(node.domain, node.op, node.opset);
      const bool loops = flow.kind == ControlFlow::Kind::kTestedLoop;
      if (loops) tie(body.inputs);
      tie(loops && name == flow.first_body ? node.inputs : body.outputs);
      TieControlFlow(body.nodes, ties);
    }
  }
}

// `mentions` are in the order of the text.
std::vector<Dims> ChooseDims(const Graph& graph, const std::vector<TypeMention>& mentions,
                             const std::vector<DeclaredType>& types) {
  const auto declared = [&](ValueId id) { return graph.values[id].declared.shape; };
  std::vector<Dims> dims(types.size());
  for (ValueId id = 0; id < std::ssize(dims); ++id) {
    dims[id] = Refined(declared(id), SizesOf(types[id].shape));
  }
  Ties ties;
  TieControlFlow(graph.nodes, ties);
  for (size_t i = 0; i < mentions.size(); ++i) {
    const ValueId id = mentions[i].value;
    if (mentions[i].is_fixed) dims[id] = declared(id);
    // In a custom form, one type can stand for an operand and for a region's argument.
    if (i > 0 && mentions[i - 1].span.begin == mentions[i].span.begin) {
      ties.emplace_back(mentions[i - 1].value, id);
    }
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto& [one, other] : ties) {
      const Dims shared = Join(dims[one], dims[other]);
      for (const ValueId id : {one, other}) {
        const Dims loosened = Refined(declared(id), shared);
        changed |= std::exchange(dims[id], loosened) != loosened;
      }
    }
  }
  return dims;
}

}  // namespace

std::string AnnotatedTosa(const TosaGraph& model, const std::vector<DeclaredType>& types) {
  const std::vector<Value>& values = model.graph.values;
  std::vector<TypeMention> mentions = model.mentions;
  std::sort(mentions.begin(), mentions.end(),
            [](const auto& a, const auto& b) { return a.span.begin < b.span.begin; });
  const std::vector<Dims> dims = ChooseDims(model.graph, mentions, types);
  const std::string_view text = model.file->bytes();
  std::string result;
  size_t copied = 0;
  for (const auto& [id, span, after_dims, is_fixed] : mentions) {
    if (span.begin < copied || !dims[id] || dims[id] == values[id].declared.shape) continue;
    result.append(text.substr(copied, span.begin - copied)).append("tensor<");
    for (const DeclaredDim& dim : *dims[id]) {
      const auto* size = std::get_if<int64_t>(&dim);
      absl::StrAppend(&result, size != nullptr ? absl::StrCat(*size) : "?", "x");
    }
    result.append(after_dims).append(">");
    copied = span.end;
  }
  return result.append(text.substr(copied));
}

}  // namespace shapeproof
