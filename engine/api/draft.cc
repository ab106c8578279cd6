#include "engine/api/draft.h"

#include "absl/cleanup/cleanup.h"
#include "engine/api/domain.h"
#include "engine/api/model_state.h"
#include "engine/api/term_state.h"
#include "engine/graph/names.h"
#include "engine/prove/report/inferred_types.h"
#include "solver/parser.h"

namespace shapeproof {
namespace {

// Each level is three messages, and protobuf's own readers stop at a depth of 100.
constexpr size_t kMaxOpenScopes = 32;

DeclaredDim DeclaredSize(const std::string& input, const Term& size) {
  std::string text = ToString(size);
  if (!DimsIn(size).empty()) return text;
  const Wide number = OrThrow(ParseExpr(text, nullptr)).constant().value_or(-1);
  if (number < 0 || number > kMaxElements) Throw("input '", input, "' cannot have the size ", text);
  return static_cast<int64_t>(number);
}

// ONNX asks for the type and the rank of each output. The solver is not needed for those.
void DeclareOutputs(Graph& graph, const DomainFlags& assumed) {
  const Analysis analysis = OrThrow(Verify(graph, {assumed, absl::ZeroDuration(), false}));
  const absl::StatusOr<std::vector<DeclaredType>> types = InferredTypes(graph, analysis, analysis);
  if (!types.ok()) return;  // It is invalid, which is for a check to report.
  for (const ValueId id : graph.outputs) {
    if ((*types)[id].dtype != DType::kUnknown) graph.values[id].declared = (*types)[id];
  }
}

}  // namespace

ValueId Draft::IdOf(const api::Value& value, const api::Location& at) const {
  const auto& [draft, id] = Access::StateOf(value);
  if (draft.get() != this) ThrowAt(at, "a value comes from another builder");
  if (std::ranges::count(open_, facts_[id].scope, &Scope::id) == 0) {
    ThrowAt(at, "the value '", values_[id].name, "' is used outside the body that made it");
  }
  return id;
}

api::Value Draft::Handle(ValueId id) { return Access::Make<api::Value>(shared_from_this(), id); }

std::vector<api::Value> Draft::Handles(const std::vector<ValueId>& ids) {
  std::vector<api::Value> handles;
  handles.reserve(ids.size());
  for (const ValueId id : ids) handles.push_back(Handle(id));
  return handles;
}

ValueId Draft::AddValue(std::string name, Facts facts) {
  values_.emplace_back().name = std::move(name);
  facts_.push_back(facts);
  return static_cast<ValueId>(values_.size()) - 1;
}

void Draft::TakeUserName(const std::string& name) {
  if (name.empty() || Printable(name) != name) Throw("'", name, "' cannot name a value");
  if (!user_names_.insert(name).second) Throw("the name '", name, "' is taken");
}

void Draft::CheckNoBodyIsOpen(const char* action) const {
  if (open_.size() > 1) Throw(action, " cannot be called inside a body");
}

ValueId Draft::AddInput(const std::string& name, DType dtype, const std::vector<Term>& shape) {
  CheckNoBodyIsOpen("Input");
  if (dtype == DType::kUnknown) Throw("input '", name, "' needs a dtype");
  if (shape.size() > kMaxRank) Throw("input '", name, "' has a rank over ", kMaxRank);
  DeclaredType type = {dtype, std::vector<DeclaredDim>()};
  for (const Term& size : shape) {
    NoteDims(size, false);
    type.shape->push_back(DeclaredSize(name, size));
  }
  TakeUserName(name);
  const ValueId id = AddValue(name, {.dtype = dtype, .is_named = true});
  values_[id].declared = std::move(type);
  main_.graph.inputs.push_back(id);
  return id;
}

ValueId Draft::AddConstant(StoredTensor tensor, const std::string& name) {
  if (!name.empty()) TakeUserName(name);
  const ValueId id = AddValue(name.empty() ? absl::StrCat("constant_", values_.size()) : name,
                              {.dtype = tensor.dtype, .is_named = !name.empty()});
  values_[id].constant = std::move(tensor);
  return id;
}

ValueId Draft::FitForOutput(ValueId id, const api::Location& at) {
  const Scope& scope = *open_.back();
  const bool fits = facts_[id].from_node && facts_[id].scope == scope.id &&
                    std::ranges::count(scope.graph.outputs, id) == 0;
  return fits ? id : Add("Identity", {id}, DTypeOf(id), at);
}

void Draft::AddOutput(const std::string& name, ValueId id, const api::Location& at) {
  CheckNoBodyIsOpen("Output");
  TakeUserName(name);
  id = FitForOutput(id, at);
  values_[id].name = name;
  values_[id].declared.dtype = DTypeOf(id);
  facts_[id].is_named = true;
  main_.graph.outputs.push_back(id);
}

std::vector<ValueId> Draft::AddNode(Node node, const std::vector<DType>& output_dtypes,
                                    const api::Location& at) {
  Scope& scope = *open_.back();
  node.name = absl::StrCat(node.op, "_", node_count_++);
  node.opset = node.domain.empty() ? opset_ : 1;
  node.origin = {.file = at.file, .line = at.line};
  for (const DType dtype : output_dtypes) {
    const std::string name =
        output_dtypes.size() == 1 ? node.name : absl::StrCat(node.name, ":", node.outputs.size());
    node.outputs.push_back(AddValue(name, {dtype, scope.id, true}));
  }
  return scope.graph.nodes.emplace_back(std::move(node)).outputs;
}

ValueId Draft::Add(const char* op, std::vector<ValueId> inputs, DType dtype,
                   const api::Location& at) {
  return AddNode({.op = op, .inputs = std::move(inputs)}, {dtype}, at)[0];
}

void Draft::Inside(Scope& body, const std::function<void()>& build) {
  if (open_.size() >= kMaxOpenScopes) Throw("bodies are nested ", kMaxOpenScopes, " deep");
  open_.push_back(&body);
  const absl::Cleanup close = [this] { open_.pop_back(); };
  build();
}

ValueId Draft::AddBodyInput(DType dtype, bool is_scalar) {
  Scope& body = *open_.back();
  const ValueId id =
      AddValue(absl::StrCat("body_", body.id, ":", body.graph.inputs.size()), {dtype, body.id});
  if (is_scalar) values_[id].declared = {dtype, std::vector<DeclaredDim>()};
  body.graph.inputs.push_back(id);
  return id;
}

void Draft::AddBodyOutput(ValueId id, const api::Location& at) {
  id = FitForOutput(id, at);
  open_.back()->graph.outputs.push_back(id);
}

void Draft::NoteDims(const Term& formula, bool is_condition) {
  const std::string text = ToString(formula);
  const std::vector<Term> dims = DimsIn(formula);
  ExprPool pool;
  const auto lookup = [&](const std::string& name) -> absl::StatusOr<Expr> {
    if (std::ranges::count(dims, name, &Term::name) == 0) return absl::NotFoundError(name);
    return pool.Symbol(name, {});
  };
  if (!(is_condition ? ParseCond(text, lookup).ok() : ParseExpr(text, lookup).ok())) {
    Throw("'", text, "' is not a formula over dims");
  }
  for (const Term& dim : dims) {
    dims_.insert(dim.name());
    const auto& range = std::get<std::string>(dim.args()[0].literal());
    const std::string flag = dim.name() + "=" + range;
    if (!range.empty() && std::ranges::count(assumed_.dims, flag) == 0) {
      assumed_.dims.push_back(flag);
    }
  }
}

std::optional<std::pair<ValueId, int64_t>> Draft::FindDim(const std::string& name) const {
  for (const ValueId id : main_.graph.inputs) {
    const std::vector<DeclaredDim>& shape = *values_[id].declared.shape;
    const auto found = std::ranges::find(shape, DeclaredDim(name));
    if (found != shape.end()) return std::pair(id, found - shape.begin());
  }
  return std::nullopt;
}

const std::string* Draft::InputName(ValueId id) const {
  return std::ranges::count(main_.graph.inputs, id) > 0 ? &values_[id].name : nullptr;
}

api::Model Draft::Build() const {
  CheckNoBodyIsOpen("Build");
  if (main_.graph.outputs.empty()) Throw("the graph has no outputs");
  for (const std::string& dim : dims_) {
    if (!FindDim(dim)) Throw("no input has the dim '", dim, "' as one of its sizes");
  }
  OnnxGraph built;
  Graph& graph = built.graph = {main_.graph, values_};
  graph.evaluator = &CpuEvaluator();
  std::set<std::string> taken = user_names_;
  for (size_t id = 0; id < values_.size(); ++id) {
    if (!facts_[id].is_named) graph.values[id].name = TakeName(values_[id].name, taken);
  }
  DeclareOutputs(graph, FlagsOf(assumed_));
  return Access::Make<api::Model>(std::move(built), "model", assumed_, opset_);
}

}  // namespace shapeproof
