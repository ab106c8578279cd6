// The graph that a Builder is making.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <shapeproof/builder.hpp>
#include <string>
#include <vector>

#include "engine/api/access.h"
#include "engine/graph/graph.h"
#include "engine/prove/verify/domain.h"
#include "ops/lang/term.h"

namespace shapeproof {

template <typename... Parts>
[[noreturn]] void ThrowAt(const api::Location& at, const Parts&... parts) {
  Throw(at.file, ":", at.line, ": ", parts...);
}

class Draft : public std::enable_shared_from_this<Draft> {
 public:
  // The main graph, or the body of a control-flow node.
  struct Scope {
    int id = 0;
    Subgraph graph = {};
  };

  explicit Draft(int opset) : opset_(opset), open_{&main_} {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int opset() const { return opset_; }
  api::Domain& assumed() { return assumed_; }

  // Throws if the value is another builder's, or its body has ended.
  ValueId IdOf(const api::Value& value, const api::Location& at) const;
  std::vector<api::Value> Handles(const std::vector<ValueId>& ids);
  api::Value Handle(ValueId id);
  DType DTypeOf(ValueId id) const { return facts_[id].dtype; }

  ValueId AddInput(const std::string& name, DType dtype, const std::vector<Term>& shape);
  // With no name, it is given one.
  ValueId AddConstant(StoredTensor tensor, const std::string& name = "");
  void AddOutput(const std::string& name, ValueId id, const api::Location& at);
  // `node` has all but its name, outputs, opset and origin. It goes into the innermost open scope.
  std::vector<ValueId> AddNode(Node node, const std::vector<DType>& output_dtypes,
                               const api::Location& at);
  // The same for a standard operator with one output.
  ValueId Add(const char* op, std::vector<ValueId> inputs, DType dtype, const api::Location& at);

  Scope NewBody() { return {++body_count_}; }
  // Runs `build` with the body open.
  void Inside(Scope& body, const std::function<void()>& build);
  // These two are for the innermost open body.
  ValueId AddBodyInput(DType dtype, bool is_scalar = false);
  void AddBodyOutput(ValueId id, const api::Location& at);

  // Takes on the ranges of the formula's dims. Throws unless it is in the domain's language.
  void NoteDims(const Term& formula, bool is_condition);
  // An input that has the dim, and the axis.
  std::optional<std::pair<ValueId, int64_t>> FindDim(const std::string& name) const;
  // Null unless it is an input of the main graph.
  const std::string* InputName(ValueId id) const;

  api::Model Build() const;

 private:
  struct Facts {
    DType dtype = DType::kUnknown;
    int scope = 0;
    bool from_node = false;
    bool is_named = false;  // By the user.
  };

  ValueId AddValue(std::string name, Facts facts);
  void TakeUserName(const std::string& name);
  void CheckNoBodyIsOpen(const char* action) const;
  // For the open scope: the value itself, if a node there made it and it is no output yet.
  ValueId FitForOutput(ValueId id, const api::Location& at);

  const int opset_;
  std::vector<Value> values_;
  std::vector<Facts> facts_;  // By ValueId.
  Scope main_;
  std::vector<Scope*> open_;
  int body_count_ = 0;
  int node_count_ = 0;
  std::set<std::string> user_names_;
  std::set<std::string> dims_;
  api::Domain assumed_;
};

struct api::Value::State {
  std::shared_ptr<Draft> draft;
  ValueId id;
};

struct api::Builder::State : Draft {
  using Draft::Draft;
};

}  // namespace shapeproof
