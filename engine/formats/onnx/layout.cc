#include "engine/formats/onnx/layout.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "engine/formats/onnx/wire.h"
#include "engine/graph/names.h"
#include "engine/graph/traversal.h"

namespace shapeproof {
namespace {

using NodeRun = absl::Span<const Node>;

// Whether the nodes differ only in what they read, which `reads` then maps from old to new.
bool SameButForReads(NodeRun was, NodeRun is, std::map<ValueId, ValueId>& reads) {
  const auto same_read = [&](ValueId a, ValueId b) {
    return reads.emplace(a, b).first->second == b;
  };
  const auto same_body = [&](const auto& a, const auto& b) {
    return a.second.inputs == b.second.inputs && a.second.outputs == b.second.outputs &&
           SameButForReads(a.second.nodes, b.second.nodes, reads);
  };
  return std::ranges::equal(was, is, [&](const Node& a, const Node& b) {
    return a.source == b.source && a.outputs == b.outputs &&
           std::ranges::equal(a.inputs, b.inputs, same_read) &&
           std::ranges::equal(a.bodies, b.bodies, same_body);
  });
}

class LayoutMaker {
 public:
  LayoutMaker(Graph graph, const OnnxGraph& source, bool inline_calls)
      : layout_{std::move(graph), {}, {}},
        values_(layout_.graph.values),
        sources_(source.sources),
        inline_calls_(inline_calls),
        keeps_name_(values_.size()) {
    layout_.graph.source = kMainGraph;
    for (ValueId id = 0; id < std::ssize(values_); ++id) {
      homes_.push_back(std::max(sources_[sources_.Of(id)].graph, kMainGraph));
    }
    for (const auto& [part, ids] : sources_.named) {
      auto& names = layout_.old_names[part];
      for (const ValueId id : ids) {
        names[source.graph.values[id].name] = id;
        keeps_name_[id] = values_[id].name == source.graph.values[id].name;
      }
    }
    FindRuns(source.graph);
  }

  OnnxLayout Make() && {
    NoteUses(layout_.graph, kNoSource);
    RestoreCalls(layout_.graph);
    RestoreConstants();
    Arrange(layout_.graph);
    NameValues();
    NameNodes();
    return std::move(layout_);
  }

 private:
  void FindRuns(const Subgraph& graph) {
    for (const Node& node : graph.nodes) {
      if (const SourceId call = sources_[node.source].call; call != kNoSource) {
        NodeRun& run = runs_[call];
        // Sorting may have parted them.
        if (!run.empty() && run.end() != &node) inlined_.insert(call);
        run = {&node - run.size(), run.size() + 1};
      } else {
        for (const auto& [attribute, body] : node.bodies) FindRuns(body);
      }
    }
  }

  // `outer_call` is the one that the graph lies in.
  void NoteUses(const Subgraph& graph, SourceId outer_call) {
    open_.push_back(graph.source);
    for (const Node& node : graph.nodes) {
      const SourceId call = sources_[node.source].call;
      begun_.insert(call);
      for (const ValueId id : node.inputs) NoteRead(id, call);
      for (const auto& [attribute, body] : node.bodies) NoteUses(body, call);
      for (const ValueId id : node.outputs) {
        if (id != kNoValue && homes_[id] != graph.source) keeps_name_[id] = false;
      }
    }
    for (const ValueId id : graph.outputs) NoteRead(id, outer_call);
    open_.pop_back();
  }

  void NoteRead(ValueId id, SourceId reading_call) {
    if (id == kNoValue) return;
    if (values_[id].constant && std::ranges::count(open_, homes_[id]) == 0) {
      homes_[id] = kMainGraph;
      keeps_name_[id] = false;
    }
    // From outside, only the results of a call can be read, and only after it.
    const SourceId call = sources_[sources_.Of(id)].call;
    const bool is_early = runs_.contains(call) && !begun_.contains(call);
    if (call != reading_call && (!keeps_name_[id] || is_early)) inlined_.insert(call);
    // No value of a body may hide the one that is read.
    for (size_t i = open_.size() - 1; keeps_name_[id] && i > 0 && open_[i] != homes_[id]; --i) {
      if (const auto hider = Find(open_[i], values_[id].name)) keeps_name_[*hider] = false;
    }
  }

  std::optional<ValueId> Find(SourceId graph, std::string_view name) const {
    const auto names = layout_.old_names.find(graph);
    if (names == layout_.old_names.end() || !names->second.contains(name)) return std::nullopt;
    return names->second.at(name);
  }

  // The call that does what these nodes do, if the one of the source does with other operands.
  std::optional<Node> AsCall(SourceId call, NodeRun was, NodeRun is) {
    std::map<ValueId, ValueId> reads;
    if (inline_calls_ || inlined_.contains(call) || !SameButForReads(was, is, reads)) return {};
    std::erase_if(reads, [](const auto& read) { return read.first == read.second; });
    const std::string_view message = sources_[call].message;
    for (const std::string_view attribute : wire::AllBytes(message, 5)) {
      // A graph that is handed to the function reads values by itself.
      if (!reads.empty() && wire::FindBytes(attribute, 6)) return {};
    }
    Node node = {.source = call};
    std::map<ValueId, ValueId> not_passed = reads;
    for (const uint32_t field : {1, 2}) {
      for (const std::string_view name : wire::AllBytes(message, field)) {
        std::optional<ValueId> id = name.empty() ? std::optional(kNoValue) : std::nullopt;
        for (SourceId graph = sources_[call].graph; !id && graph != kNoSource;) {
          id = Find(std::exchange(graph, sources_[graph].graph), name);
        }
        if (id && field == 1 && reads.contains(*id)) {
          not_passed.erase(*id);
          id = reads[*id];
        }
        if (!id || (*id != kNoValue && values_[*id].name.empty())) return {};
        (field == 1 ? node.inputs : node.outputs).push_back(*id);
      }
    }
    if (!not_passed.empty()) return {};
    kept_.insert(call);
    return node;
  }

  void RestoreCalls(Subgraph& graph) {
    std::vector<Node> nodes = std::exchange(graph.nodes, {});
    for (size_t i = 0; i < nodes.size();) {
      const SourceId call = sources_[nodes[i].source].call;
      const NodeRun was = runs_.contains(call) ? runs_[call] : NodeRun();
      if (auto node = was.empty() ? std::nullopt
                                  : AsCall(call, was, NodeRun(nodes).subspan(i, was.size()))) {
        graph.nodes.push_back(*std::move(node));
        i += was.size();
        continue;
      }
      inlined_.insert(call);
      for (auto& [attribute, body] : nodes[i].bodies) RestoreCalls(body);
      graph.nodes.push_back(std::move(nodes[i++]));
    }
  }

  // The part that gives a constant its value.
  SourceId MakerOf(ValueId id) const {
    const SourceId call = sources_[sources_.Of(id)].call;
    return kept_.contains(call) ? call : sources_.Of(id);
  }

  void RestoreConstants() {
    for (SourceId part = 0; part < std::ssize(sources_.parts); ++part) {
      if (sources_[part].call != part || runs_.contains(part)) continue;
      if (auto node = AsCall(part, {}, {})) unplaced_[sources_[part].graph][part] = *node;
    }
    for (ValueId id = 0; id < std::ssize(values_); ++id) {
      const SourceId maker = MakerOf(id);
      if (!values_[id].constant || kept_.contains(maker)) continue;
      if (sources_[maker].field == graph_field::kNode) {
        unplaced_[homes_[id]][maker] = {.name = values_[id].name, .outputs = {id}, .source = maker};
      } else {
        layout_.initializers[homes_[id]].push_back(id);
      }
    }
  }

  // A node that makes constants goes where the file had it, or before an earlier reader.
  void Arrange(Subgraph& graph) {
    arranging_[graph.source] = &graph;
    std::map<SourceId, Node>& unplaced = unplaced_[graph.source];
    const auto place_before = [&](SourceId end) {
      while (!unplaced.empty() && unplaced.begin()->first < end) {
        Place(std::move(unplaced.extract(unplaced.begin()).mapped()), graph);
      }
    };
    for (Node& node : std::exchange(graph.nodes, {})) {
      place_before(node.source);
      Place(std::move(node), graph);
    }
    place_before(static_cast<SourceId>(sources_.parts.size()));
  }

  void Place(Node node, Subgraph& graph) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || !values_[id].constant) continue;
      auto maker = unplaced_[homes_[id]].extract(MakerOf(id));
      if (maker) Place(std::move(maker.mapped()), *arranging_.at(homes_[id]));
    }
    for (auto& [attribute, body] : node.bodies) Arrange(body);
    graph.nodes.push_back(std::move(node));
  }

  void NameValues() {
    std::set<std::string> taken;
    for (const auto& [graph, names] : layout_.old_names) {
      // A stale annotation must not come to describe a new value.
      for (const auto info : wire::AllBytes(sources_[graph].message, graph_field::kValueInfo)) {
        if (!names.contains(wire::Part(info, 1))) taken.emplace(wire::Part(info, 1));
      }
      for (const auto& [name, id] : names) {
        if (keeps_name_[id]) taken.emplace(name);
      }
    }
    const auto name = [&](ValueId id) {
      if (keeps_name_[id] || values_[id].name.empty()) return;
      values_[id].name = TakeName(values_[id].name, taken);
      keeps_name_[id] = true;
    };
    // Callers know these by their names.
    std::ranges::for_each(layout_.graph.inputs, name);
    std::ranges::for_each(layout_.graph.outputs, name);
    for (ValueId id = 0; id < std::ssize(values_); ++id) name(id);
  }

  void NameNodes() {
    std::set<std::string> taken;
    std::vector<Node*> added;
    ForEachNode(layout_.graph, [&](Node& node) {
      if (node.source == kNoSource || sources_.LiesInCall(node.source)) {
        added.push_back(&node);
      } else {
        taken.insert(node.name = wire::Part(sources_[node.source].message, 3));
      }
    });
    for (Node* node : added) node->name = TakeName(node->name, taken);
  }

  OnnxLayout layout_;
  std::vector<Value>& values_;
  const OnnxSources& sources_;
  bool inline_calls_;
  std::vector<bool> keeps_name_;  // By ValueId.
  std::vector<SourceId> homes_;   // By ValueId: its graph.
  std::vector<SourceId> open_;    // Graphs, from the main one in.
  std::map<SourceId, Subgraph*> arranging_;
  std::map<SourceId, std::map<SourceId, Node>> unplaced_;  // By graph, and then by source.
  std::map<SourceId, NodeRun> runs_;                       // The nodes that each call was read as.
  std::set<SourceId> begun_, inlined_, kept_;              // Calls.
};

}  // namespace

OnnxLayout LayOutOnnx(Graph graph, const OnnxGraph& source, bool inline_calls) {
  return LayoutMaker(std::move(graph), source, inline_calls).Make();
}

}  // namespace shapeproof
