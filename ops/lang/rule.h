#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/lang/term.h"

namespace shapeproof {

enum class RaggedUse : uint8_t;

struct Constraint {
  std::string id;  // "Gather.index_in_bounds". Reports show it, so it never changes.
  Term term;
  std::string explanation;
  // Breaking it is a portability warning, not a failure.
  bool advisory = false;
  // The specification demands it, but ONNX Runtime runs some nodes that break it.
  bool tolerated = false;
};

// How an output follows from the inputs, read off the guarantees.
struct OutputDefinition {
  std::optional<Term> dtype;
  std::optional<Term> shape;
  std::optional<Term> contents;
  std::optional<Term> whole;  // In place of `shape` and `contents`.
};

// All that is known of one operator at one opset. The prover, the run-time checks, the messages and
// the reference text come from here.
class Rule {
 public:
  explicit Rule(std::string op) : op_(std::move(op)) {}

  // The first `required` must be given. AllInputs() stands for one or more.
  Rule& Takes(const std::vector<Term>& inputs, int required);
  Rule& Takes(const std::vector<Term>& inputs);
  // Inputs may be sequences and optionals; the requirements say which.
  Rule& TakesContainers();
  // Attributes that only the kernel reads. Those in any other term are known already.
  Rule& Accepts(const std::vector<Term>& attributes);

  // In order: each may rely on those before it.
  Rule& Require(const std::string& id, const Term& condition, const char* explanation = "");
  // Marks the requirements with this id as ones that ONNX Runtime does not always enforce.
  Rule& Tolerated(const std::string& id);
  Rule& Advise(const std::string& id, const Term& condition, const char* explanation);
  // `output.dtype() == ...`, `output.shape() == ...` or `output.contents() == ...`, or several
  // joined by &&. Contents are stated as true integers; wrapping to the dtype is done for the rule.
  Rule& Guarantee(const std::string& id, const Term& condition, const char* explanation = "");
  // The guarantees `dtype` and `shape`.
  Rule& Gives(const Term& output, const Term& dtype, const Term& shape);
  // For the only output, if it may be a sequence or an optional.
  Rule& GivesWhole(const Term& output, const Term& dtype, const Term& whole);
  // The last output stands for one or more.
  Rule& RepeatLastOutput();

  // A number or list that the kernel is handed, so that it need not work it out again.
  Rule& Param(const std::string& name, const Term& value);
  // The output is the first input's memory under another shape, so there is no kernel.
  Rule& IsView();
  // The output follows from the input's shape alone, so there is no kernel.
  Rule& ReadsOnlyShapes();
  // Without this, a ragged input is refused.
  Rule& TakesRagged(RaggedUse use);
  // Only the engine makes such nodes, to do part of the work of another (see ops/lang/internal.h).
  Rule& IsInternal();

  const std::string& op() const { return op_; }
  const std::vector<Term>& inputs() const { return inputs_; }
  int required_inputs() const { return required_inputs_; }
  bool variadic_inputs() const {
    return !inputs_.empty() && inputs_[0].kind() == TermKind::kInputs;
  }
  bool takes_containers() const { return takes_containers_; }
  const std::map<std::string, Term>& attributes() const { return attributes_; }
  const std::vector<Constraint>& requirements() const { return requirements_; }
  const std::vector<Constraint>& guarantees() const { return guarantees_; }
  const std::vector<OutputDefinition>& outputs() const { return outputs_; }
  bool variadic_outputs() const { return variadic_outputs_; }
  const std::map<std::string, Term>& params() const { return params_; }
  bool is_view() const { return is_view_; }
  bool reads_only_shapes() const { return reads_only_shapes_; }
  const std::optional<RaggedUse>& ragged_use() const { return ragged_use_; }
  bool is_internal() const { return is_internal_; }

 private:
  // Simplifies a term and notes the attributes in it.
  Term Adopt(const Term& term);

  std::string op_;
  std::vector<Term> inputs_;
  int required_inputs_ = 0;
  std::map<std::string, Term> attributes_;
  std::vector<Constraint> requirements_;
  std::vector<Constraint> guarantees_;
  std::vector<OutputDefinition> outputs_;
  std::map<std::string, Term> params_;
  bool variadic_outputs_ = false;
  bool takes_containers_ = false;
  bool is_view_ = false;
  bool reads_only_shapes_ = false;
  bool is_internal_ = false;
  std::optional<RaggedUse> ragged_use_;
};

}  // namespace shapeproof
