// The part of NodePacker for the operators that make a ragged tensor, or a dense one of it.

#include "engine/rewrite/ragged/node_packer.h"
#include "ops/types/ragged.h"

namespace shapeproof::ragged {
namespace {

int64_t ConstantOf(const Expr& value) { return static_cast<int64_t>(*value.constant()); }

}  // namespace

ValueId NodePacker::Measured(ValueId offsets, bool last, ValueId most) {
  return writer_.Dim(writer_.Internal("MeasureOffsets", {offsets, most}, {{"last", int64_t{last}}}),
                     0);
}

void NodePacker::AsNested() {
  const int64_t axis = ConstantOf(instance_.params.at("axis")[0]);
  const ValueId data = node_.inputs[0], offsets = node_.inputs[1];
  writer_.CheckOffsets(offsets, writer_.Dim(data, axis));
  writer_.Standard("Unsqueeze", {data, writer_.List({axis})}, {}, Output(0));
  NoteOutputs({offsets, &node_});
}

void NodePacker::Unnest() {
  writer_.Standard("Squeeze", {node_.inputs[0], writer_.List({Type(0).ragged->component_axis})}, {},
                   Output(0));
  writer_.Standard("Identity", {OffsetsOf(0)}, {}, Output(1));
}

void NodePacker::ToPadded() {
  const Expr& extent = (*instance_.outputs[0].shape)[Type(0).ragged->axis];
  const ValueId length = HasInput(1)         ? node_.inputs[1]
                         : extent.constant() ? writer_.List({ConstantOf(extent)})
                                             : Measured(OffsetsOf(0), false, TotalOf(0));
  // In the order of the rule, which first refuses a length below 0.
  writer_.Internal(
      "SegmentPad",
      {node_.inputs[0], OffsetsOf(0), length, HasInput(2) ? node_.inputs[2] : kNoValue},
      AxesOf(Type(0)), Output(0));
  writer_.CheckNoneLonger(OffsetsOf(0), length);
}

void NodePacker::FromPadded() {
  const int64_t axis = ConstantOf(instance_.params.at("axis")[0]);
  const ValueId padded = node_.inputs[0], limit = writer_.Dim(padded, axis + 1);
  const bool borrows = Type(1).ragged != nullptr;
  const Packing packing =
      borrows ? packings_.at(node_.inputs[1]) : Packing{node_.inputs[1], &node_};
  const auto unpad = [&](ValueId rows, ValueId output) {
    writer_.Internal("SegmentUnpad", {padded, packing.offsets, rows},
                     {{"component_axis", axis}, {"axis", axis + 1}}, output);
  };
  // This gives no rows. It checks the number of components, on which the next checks may rely.
  unpad(writer_.List({0}), kNoValue);
  ValueId total = borrows ? TotalOf(1) : kNoValue;
  if (!borrows) {
    const bool fixed = Output(0) != kNoValue && types_[Output(0)].ragged->total.constant();
    if (fixed) total = writer_.List({ConstantOf(types_[Output(0)].ragged->total)});
    writer_.CheckOffsets(packing.offsets, total);
  }
  writer_.CheckNoneLonger(packing.offsets, limit);
  if (total == kNoValue) {
    const ValueId most = writer_.Standard("Mul", {writer_.Dim(packing.offsets, 0), limit});
    total = Measured(packing.offsets, true, most);
  }
  unpad(total, Output(0));
  NoteOutputs(packing);
}

}  // namespace shapeproof::ragged
