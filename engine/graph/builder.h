#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace shapeproof {

// A value, as a file refers to it. The empty text is a value that is left out.
struct ValueName {
  std::string text;
  // Keeps the names of an inlined function apart from all others; see GraphBuilder::NewSpace.
  int space = 0;

  bool operator==(const ValueName&) const = default;
};

// Makes a Graph out of parts that refer to each other by name and come in any order. Parts go to
// the innermost open graph: the main one, or a body.
class GraphBuilder {
 public:
  absl::Status AddInput(const ValueName& name, DeclaredType type);
  absl::Status AddConstant(const ValueName& name, StoredTensor tensor);
  // Returns the number that CloseBody knows the node by.
  absl::StatusOr<int> AddNode(Node node, std::vector<ValueName> inputs,
                              const std::vector<ValueName>& outputs);
  void AddOutput(ValueName name);

  // A space for names, whose values are called `prefix` + their text.
  int NewSpace(std::string prefix);
  // Makes `name` stand for `target`, which lies in an older space. False if it already has a use.
  bool AddAlias(const ValueName& name, const ValueName& target);

  // Starts a body. The graph around it must have all its values by now: the body may read them,
  // or hide them behind its own.
  void OpenBody() { scopes_.emplace_back(); }
  absl::Status CloseBody(int node, const std::string& attribute);

  // Records a claim about a value that was already added. Claims about inputs, outer values and
  // unknown names are dropped, and what `type` leaves open keeps its earlier claim.
  void Annotate(const ValueName& name, DeclaredType type);

  void SetSource(SourceId source) { scopes_.back().graph.source = source; }

  size_t value_count() const { return values_.size(); }
  // Null unless the open graph has a constant of that name.
  Value* FindConstant(const ValueName& name);
  // The values of the open graph that are named in space 0, in the order of their ids.
  std::vector<ValueId> OwnValues() const;

  // Sorts the nodes, keeping their order where it is already right. An error if a value is used
  // but never defined, or the nodes form a cycle.
  absl::StatusOr<Graph> Build() &&;

 private:
  enum class Origin { kInput, kConstant, kNode };

  struct Definition {
    Origin origin;
    int depth;  // Of its graph; the main one has 0.
    int node;   // In its graph, before sorting. Only for Origin::kNode.
  };
  struct NameHash {
    size_t operator()(const ValueName& name) const {
      return std::hash<std::string>()(name.text) + name.space;
    }
  };
  struct Reads {
    std::vector<ValueName> inputs;
    std::vector<ValueId> by_bodies;
  };
  struct Scope {
    Subgraph graph;
    std::vector<Reads> reads;  // By node.
    std::vector<ValueName> outputs;
    std::unordered_map<ValueName, ValueId, NameHash> ids;
    std::unordered_map<ValueName, ValueName, NameHash> aliases;

    const ValueName& Unaliased(const ValueName& name) const;
    ValueId Find(const ValueName& name) const;  // kNoValue if it is not defined here.
  };

  int Depth() const { return static_cast<int>(scopes_.size()) - 1; }
  absl::StatusOr<ValueId> Define(const ValueName& name, Origin origin);
  absl::StatusOr<ValueId> Resolve(const ValueName& name, const Node& reader) const;
  // Ends the open graph, and adds the outer values that it reads to `outer_reads`.
  absl::StatusOr<Subgraph> Close(std::vector<ValueId>& outer_reads);

  std::vector<Value> values_;
  std::vector<Definition> definitions_;       // By ValueId.
  std::vector<std::string> prefixes_ = {""};  // By space.
  std::vector<Scope> scopes_ = std::vector<Scope>(1);
};

}  // namespace shapeproof
