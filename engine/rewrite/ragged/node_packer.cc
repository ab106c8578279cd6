#include "engine/rewrite/ragged/node_packer.h"

#include <algorithm>

#include "base/status_macros.h"
#include "ops/ragged/demands.h"
#include "ops/ragged/use.h"

namespace shapeproof::ragged {

Attributes AxesOf(const TensorInfo& type) {
  return {{"component_axis", type.ragged->component_axis}, {"axis", type.ragged->axis}};
}

NodePacker::NodePacker(Writer& writer, const Rule& rule, const Instance& instance,
                       const std::vector<TensorInfo>& types, Packings& packings)
    : writer_(writer),
      node_(writer.node()),
      rule_(rule),
      instance_(instance),
      types_(types),
      packings_(packings) {
  while (lead_ < node_.inputs.size() && !packings.contains(node_.inputs[lead_])) ++lead_;
}

bool NodePacker::HasInput(size_t input) const {
  return input < node_.inputs.size() && node_.inputs[input] != kNoValue;
}

ValueId NodePacker::TotalOf(size_t input) {
  return writer_.Dim(node_.inputs[input], Type(input).ragged->axis);
}

ValueId NodePacker::Output(size_t position) const {
  return position < node_.outputs.size() ? node_.outputs[position] : kNoValue;
}

void NodePacker::NoteOutputs(const Packing& packing) {
  for (const ValueId id : node_.outputs) {
    if (id != kNoValue && types_[id].ragged) packings_[id] = packing;
  }
}

ValueId NodePacker::Matched(size_t input) {
  const ValueId id = node_.inputs[input];
  if (packings_.at(id).origin == packings_.at(node_.inputs[lead_]).origin) return id;
  if (OffsetsOf(input) != OffsetsOf(lead_)) {
    writer_.CheckSameOffsets(OffsetsOf(lead_), OperandName(rule_, lead_), OffsetsOf(input),
                             OperandName(rule_, input));
  }
  return writer_.Internal("WithTotal", {id, TotalOf(lead_)}, {{"axis", Type(input).ragged->axis}});
}

ValueId NodePacker::Spread(size_t input) {
  const EndAxes axes(Type(lead_));
  ValueId id = node_.inputs[input];
  if (DimFromEnd(Type(input), axes.component).Is(1) && DimFromEnd(Type(input), axes.ragged).Is(1)) {
    return id;
  }
  int64_t rank = std::ssize(*Type(input).shape);
  for (; rank < -axes.component; ++rank)
    id = writer_.Standard("Unsqueeze", {id, writer_.List({0})});
  return writer_.Internal(
      "SegmentSpread", {id, OffsetsOf(lead_), TotalOf(lead_)},
      {{"component_axis", rank + axes.component}, {"axis", rank + axes.ragged}});
}

void NodePacker::Broadcast() {
  std::vector<ValueId> inputs = node_.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (HasInput(i)) inputs[i] = Type(i).ragged ? Matched(i) : Spread(i);
  }
  // What is spread over an empty component is gone, but proofs rely on a check of every element.
  for (const Obligation& obligation : instance_.obligations) {
    const size_t i = obligation.elements ? obligation.elements->input : lead_;
    if (Type(i).ragged || inputs[i] == node_.inputs[i]) continue;
    writer_.Copy(std::vector(inputs.size(), node_.inputs[i]), {writer_.NewValue()});
  }
  writer_.Copy(inputs, node_.outputs);
}

void NodePacker::MatMul() {
  const EndAxes axes(Type(lead_));
  if (axes.ragged < -2) return Broadcast();
  if (DimFromEnd(Type(1), axes.component).Is(1)) return writer_.Copy(node_.inputs, node_.outputs);
  writer_.Internal("SegmentMatMul", {node_.inputs[0], OffsetsOf(0), node_.inputs[1]},
                   {{"component_axis", axes.component}}, Output(0));
}

void NodePacker::OverComponents(const Ints& axes) {
  const Ragged& ragged = *Type(0).ragged;
  if (std::ranges::count(axes, ragged.axis) == 0 ||
      std::ranges::count(axes, ragged.component_axis) > 0) {
    return writer_.Copy(node_.inputs, node_.outputs);
  }
  const std::vector<ValueId> inputs = {node_.inputs[0], OffsetsOf(0)};
  Attributes attributes = AxesOf(Type(0));
  attributes.insert({{"operation", node_.op}, {"axes", axes}});
  if (rule_.ragged_use() == RaggedUse::kSoftmax) {
    writer_.Internal("SegmentSoftmax", inputs, attributes, Output(0));
    return;
  }
  if (node_.op.starts_with("Arg")) writer_.CheckNoneEmpty(OffsetsOf(0));
  attributes["select_last_index"] = AttributeOr<int64_t>(node_.attributes, "select_last_index", 0);
  const bool keeps = AttributeOr<int64_t>(node_.attributes, "keepdims", 1) == 1;
  const ValueId kept =
      writer_.Internal("SegmentReduce", inputs, attributes, keeps ? Output(0) : kNoValue);
  if (!keeps) writer_.Standard("Squeeze", {kept, writer_.List(axes)}, {}, Output(0));
}

void NodePacker::Gather() {
  const std::vector<ValueId> inputs = {node_.inputs[0], OffsetsOf(0), node_.inputs[1],
                                       Type(1).ragged ? OffsetsOf(1) : kNoValue};
  Attributes attributes = AxesOf(Type(0));
  attributes["shared"] = int64_t{rule_.ragged_use() == RaggedUse::kGather};
  writer_.CheckIndices(inputs, attributes);
  writer_.Internal("SegmentGather", inputs, attributes, Output(0));
  if (Type(1).ragged) lead_ = 1;
}

absl::Status NodePacker::Run() {
  switch (*rule_.ragged_use()) {
    case RaggedUse::kAsNested:
      AsNested();
      return absl::OkStatus();
    case RaggedUse::kFromPadded:
      FromPadded();
      return absl::OkStatus();
    case RaggedUse::kUnnest:
      Unnest();
      break;
    case RaggedUse::kToPadded:
      ToPadded();
      break;
    case RaggedUse::kBroadcast:
    case RaggedUse::kNorm:
      Broadcast();
      break;
    case RaggedUse::kMatMul:
      MatMul();
      break;
    case RaggedUse::kReduction:
    case RaggedUse::kSoftmax: {
      Ints axes;
      SP_RETURN_IF_ERROR(Unpack(instance_.params.at("axes"), axes));
      OverComponents(axes);
      break;
    }
    case RaggedUse::kGather:
    case RaggedUse::kGatherElements:
      Gather();
      break;
    case RaggedUse::kUnary:
    case RaggedUse::kTranspose:
    case RaggedUse::kSqueeze:
    case RaggedUse::kUnsqueeze:
      writer_.Copy(node_.inputs, node_.outputs);
  }
  NoteOutputs(packings_.at(node_.inputs[lead_]));
  return absl::OkStatus();
}

}  // namespace shapeproof::ragged
