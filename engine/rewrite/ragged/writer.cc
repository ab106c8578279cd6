#include "engine/rewrite/ragged/writer.h"

#include <utility>

#include "ops/lang/internal.h"
#include "ops/ragged/use.h"
#include "ops/registry.h"

namespace shapeproof::ragged {

Writer::Writer(GraphPatch& patch, const Node& node, std::set<std::string> unproved)
    : patch_(patch),
      node_(node),
      op_(node.domain.empty() ? node.op : node.domain + "." + node.op),
      unproved_(std::move(unproved)) {}

ValueId Writer::Add(Node node, ValueId output) {
  node.name = node_.name;
  node.origin = node_.origin;
  node.outputs = {output == kNoValue ? NewValue() : output};
  return patch_.AddNode(std::move(node)).outputs[0];
}

ValueId Writer::Standard(const char* op, std::vector<ValueId> inputs, Attributes attributes,
                         ValueId output) {
  return Add({"", "", op, kNewestOpset, std::move(inputs), {}, std::move(attributes)}, output);
}

ValueId Writer::Internal(const char* op, std::vector<ValueId> inputs, Attributes attributes,
                         ValueId output) {
  internal::Seal(attributes, op_);
  return Add({"", kPackedDomain, op, 1, std::move(inputs), {}, std::move(attributes)}, output);
}

void Writer::Copy(std::vector<ValueId> inputs, std::vector<ValueId> outputs) {
  Node& copy = patch_.AddNode(node_);
  copy.inputs = std::move(inputs);
  copy.outputs = std::move(outputs);
}

ValueId Writer::List(const Ints& elements) {
  const auto held = std::make_shared<Ints>(elements);
  const Tensor list = {DType::kI64, {std::ssize(elements)}, {held, held->data()}};
  return patch_.AddConstant(node_.name + "/packed", StoredTensor::Of(list));
}

ValueId Writer::Dim(ValueId x, int64_t axis) {
  return Standard("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

}  // namespace shapeproof::ragged
