#include "engine/rewrite/ragged/packing.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/graph/traversal.h"
#include "engine/rewrite/ragged/node_packer.h"
#include "ops/ragged/offsets_facts.h"
#include "ops/ragged/use.h"
#include "ops/registry.h"
#include "ops/types/ragged.h"

namespace shapeproof {
namespace {

using ragged::Writer;

class GraphPacker {
 public:
  GraphPacker(const Graph& graph, const Analysis& analysis)
      : source_(graph), analysis_(analysis), patch_(graph) {
    for (const Decided& decided : analysis.obligations) {
      if (decided.outcome != Outcome::kProved)
        unproved_[decided.node].insert(decided.obligation.id);
    }
  }

  absl::StatusOr<Graph> Run() && {
    SP_RETURN_IF_ERROR(Pack(source_));
    patch_.MoveToEnd(source_);
    patch_.PortsOf(source_).outputs.clear();
    for (const ValueId id : source_.outputs) SP_RETURN_IF_ERROR(AddOutput(id));
    // What the file claims is about the ragged form.
    for (const auto& [id, packing] : packings_) patch_.Declare(id, {});
    return std::move(patch_).Apply();
  }

 private:
  bool HasRagged(const std::vector<ValueId>& ids) const {
    return std::ranges::any_of(ids, [&](ValueId id) { return packings_.contains(id); });
  }

  absl::Status Pack(const Subgraph& graph) {
    for (const Node& node : graph.nodes) {
      if (node.domain == ragged::kDomain || HasRagged(node.inputs)) {
        SP_RETURN_IF_ERROR(PackNode(node));
        continue;
      }
      for (const auto& [name, body] : node.bodies) {
        SP_RETURN_IF_ERROR(Pack(body));
        if (HasRagged(body.outputs)) return WhyNot(node);
      }
    }
    return absl::OkStatus();
  }

  absl::Status WhyNot(const Node& node) const {
    std::string why =
        "the proof gives its operands no single type, as after branches that differ in rank";
    for (const Finding& finding : analysis_.findings) {
      const bool stops =
          finding.outcome == Outcome::kUnknown || finding.constraint.ends_with(ragged::kRefusal);
      if (finding.at == &node && stops)
        why = absl::StrCat(finding.constraint, ": ", finding.message);
    }
    return absl::UnimplementedError(
        absl::StrCat("node '", node.name, "' cannot run on ragged tensors: ", why));
  }

  // For its params and the kinds of its obligations. Their outcomes are those of the analysis.
  Instance Reapply(const Rule& rule, const Node& node) const {
    Operands operands = {{}, &node.attributes, static_cast<int>(node.outputs.size())};
    for (const ValueId id : node.inputs) {
      operands.inputs.push_back(id == kNoValue ? nullptr : &analysis_.values[id]);
    }
    const auto any_size = [&] { return analysis_.pool->Symbol("size", {0, kMaxElements}); };
    operands.unknown_elements = [&](int) { return Exprs{any_size()}; };
    operands.new_size = [&](const std::string&, const Expr&, const Expr&) { return any_size(); };
    operands.trace_offsets = [&](int, OffsetsFacts& facts) {
      facts = {.total = any_size(), .dim = any_size(), .valid = true};
    };
    return Instantiate(rule, operands);
  }

  absl::Status PackNode(const Node& node) {
    const absl::StatusOr<const Rule*> rule =
        Registry::BuiltIn().Find(node.domain, node.op, node.opset);
    if (!rule.ok() || !(*rule)->ragged_use()) return WhyNot(node);
    // A type may be missing, or be the join of what two passes of the analyzer found.
    const auto is_typed = [&](ValueId id) {
      return id == kNoValue || (analysis_.values[id].shape &&
                                packings_.contains(id) == (analysis_.values[id].ragged != nullptr));
    };
    if (!std::ranges::all_of(node.inputs, is_typed)) return WhyNot(node);
    const Instance instance = Reapply(**rule, node);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorInfo& output = instance.outputs[i];
      const TensorInfo& proved =
          node.outputs[i] == kNoValue ? output : analysis_.values[node.outputs[i]];
      if (!output.shape || !proved.shape || !output.ragged != !proved.ragged) return WhyNot(node);
    }
    if (node.outputs.empty()) return WhyNot(node);
    patch_.Remove(node);
    patch_.MoveBefore(node);
    Writer writer(patch_, node, unproved_[&node]);
    return ragged::NodePacker(writer, **rule, instance, analysis_.values, packings_).Run();
  }

  absl::Status AddOutput(ValueId id) {
    std::vector<ValueId>& outputs = patch_.PortsOf(source_).outputs;
    if (!packings_.contains(id)) {
      outputs.push_back(id);
      return absl::OkStatus();
    }
    const std::string &name = source_.values[id].name, offsets_name = name + ".offsets";
    for (const ValueId other : source_.outputs) {
      if (source_.values[other].name != offsets_name) continue;
      return absl::InvalidArgumentError(absl::StrCat("the offsets of the ragged output '", name,
                                                     "' need the name of the output '",
                                                     offsets_name, "'"));
    }
    const Node node = {.name = name};
    Writer writer(patch_, node, {});
    const ValueId axes = writer.List({analysis_.values[id].ragged->component_axis});
    outputs.push_back(writer.Standard("Squeeze", {id, axes}, {}, patch_.AddValue(name)));
    outputs.push_back(
        writer.Standard("Identity", {packings_.at(id).offsets}, {}, patch_.AddValue(offsets_name)));
    return absl::OkStatus();
  }

  const Graph& source_;
  const Analysis& analysis_;
  std::map<const Node*, std::set<std::string>> unproved_;
  GraphPatch patch_;
  ragged::Packings packings_;
};

}  // namespace

bool HasRaggedNodes(const Graph& graph) {
  bool found = false;
  ForEachNode(graph, [&](const Node& node) { found |= node.domain == ragged::kDomain; });
  return found;
}

absl::StatusOr<std::unique_ptr<const PackedGraph>> PackRagged(const Graph& graph,
                                                              const Analysis& analysis,
                                                              const VerifyOptions& options) {
  // A session says why it refuses an invalid graph.
  if (!HasRaggedNodes(graph) || analysis.verdict == Verdict::kInvalid) return nullptr;
  auto packed = std::make_unique<PackedGraph>();
  VerifyOptions again = options;
  again.fed = analysis.dtypes;
  again.progress = nullptr;
  // The packed graph leaves out the checks that are proved, and it serves every feed.
  again.coverage = Coverage::Everything();
  SP_ASSIGN_OR_RETURN(const Analysis general, VerifyBriefly(graph, again));
  SP_ASSIGN_OR_RETURN(packed->graph, GraphPacker(graph, general).Run());
  SP_ASSIGN_OR_RETURN(packed->analysis, VerifyForSession(packed->graph, again));
  return packed;
}

}  // namespace shapeproof
