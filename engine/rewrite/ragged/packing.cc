#include "engine/rewrite/ragged/packing.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/rewrite/ragged/node_packer.h"
#include "ops/ragged/offsets_facts.h"
#include "ops/ragged/use.h"
#include "ops/registry.h"
#include "ops/types/ragged.h"

namespace shapeproof {
namespace {

using ragged::Writer;

bool AnyIsRagged(const std::vector<Node>& nodes) {
  return std::ranges::any_of(nodes, [](const Node& node) {
    return node.domain == ragged::kDomain || std::ranges::any_of(node.bodies, [](const auto& body) {
             return AnyIsRagged(body.second.nodes);
           });
  });
}

class GraphPacker {
 public:
  GraphPacker(const Graph& graph, const Analysis& analysis) : source_(graph), analysis_(analysis) {
    for (const Decided& decided : analysis.obligations) {
      if (decided.outcome != Outcome::kProved)
        unproved_[decided.node].insert(decided.obligation.id);
    }
  }

  absl::StatusOr<Graph> Run() && {
    packed_ = source_;
    SP_ASSIGN_OR_RETURN(packed_.nodes, Pack(source_.nodes));
    packed_.outputs.clear();
    for (const ValueId id : source_.outputs) SP_RETURN_IF_ERROR(AddOutput(id));
    // What the file claims is about the ragged form.
    for (const auto& [id, packing] : packings_) packed_.values[id].declared = {};
    return std::move(packed_);
  }

 private:
  bool HasRagged(const std::vector<ValueId>& ids) const {
    return std::ranges::any_of(ids, [&](ValueId id) { return packings_.contains(id); });
  }

  absl::StatusOr<std::vector<Node>> Pack(const std::vector<Node>& nodes) {
    std::vector<Node> packed;
    for (const Node& node : nodes) {
      if (node.domain == ragged::kDomain || HasRagged(node.inputs)) {
        SP_RETURN_IF_ERROR(PackNode(node, packed));
        continue;
      }
      Node& copy = packed.emplace_back(node);
      for (const auto& [name, body] : node.bodies) {
        SP_ASSIGN_OR_RETURN(copy.bodies.at(name).nodes, Pack(body.nodes));
        if (HasRagged(body.outputs)) return WhyNot(node);
      }
    }
    return packed;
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

  absl::Status PackNode(const Node& node, std::vector<Node>& packed) {
    const absl::StatusOr<const Rule*> rule =
        Registry::BuiltIn().Find(node.domain, node.op, node.opset);
    if (!rule.ok() || !(*rule)->ragged_use()) return WhyNot(node);
    // A type may be missing, or be the join of what two walks found.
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
    Writer writer(packed_, packed, node, unproved_[&node]);
    return ragged::NodePacker(writer, **rule, instance, analysis_.values, packings_).Run();
  }

  absl::Status AddOutput(ValueId id) {
    if (!packings_.contains(id)) {
      packed_.outputs.push_back(id);
      return absl::OkStatus();
    }
    const std::string &name = source_.values[id].name, offsets_name = name + ".offsets";
    for (const ValueId other : source_.outputs) {
      if (source_.values[other].name != offsets_name) continue;
      return absl::InvalidArgumentError(absl::StrCat("the offsets of the ragged output '", name,
                                                     "' need the name of the output '",
                                                     offsets_name, "'"));
    }
    const Node node = {
        .name = name, .domain = "", .op = "", .inputs = {}, .outputs = {}, .attributes = {}};
    Writer writer(packed_, packed_.nodes, node, {});
    const ValueId axes = writer.List({analysis_.values[id].ragged->component_axis});
    const auto add = [&](ValueId output, const std::string& its_name) {
      packed_.values[output].name = its_name;
      packed_.outputs.push_back(output);
    };
    add(writer.Standard("Squeeze", {id, axes}), name);
    add(writer.Standard("Identity", {packings_.at(id).offsets}), offsets_name);
    return absl::OkStatus();
  }

  const Graph& source_;
  const Analysis& analysis_;
  std::map<const Node*, std::set<std::string>> unproved_;
  Graph packed_;
  ragged::Packings packings_;
};

}  // namespace

bool HasRaggedNodes(const Graph& graph) { return AnyIsRagged(graph.nodes); }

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
