#include "engine/formats/mlir/tosa_reader.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/formats/errors.h"
#include "engine/formats/mlir/parser.h"
#include "engine/formats/mlir/tosa_attributes.h"
#include "engine/formats/mlir/tosa_functions.h"
#include "engine/graph/limits.h"
#include "ops/control_flow.h"
#include "ops/registry.h"

namespace shapeproof {
namespace {

using mlir::Operation;
using Ids = std::vector<ValueId>;

constexpr std::string_view kMlirBytecodeMagic = "ML\xefR";
// Calls can multiply a graph's depth without bound.
constexpr int kMaxDepth = 400;

DeclaredType Declared(const mlir::Type& type) {
  // A list of sizes is no tensor, and neither is a scalar.
  const bool is_foreign = type.kind == mlir::Type::Kind::kOther ||
                          (type.kind == mlir::Type::Kind::kTensor && type.dtype == DType::kIndex);
  DeclaredType declared = {is_foreign ? DType::kOther : type.dtype, std::nullopt};
  declared.is_binding = true;
  if (!type.shape) return declared;
  declared.shape.emplace().reserve(type.shape->size());
  for (const int64_t dim : *type.shape) {
    declared.shape->push_back(dim == mlir::kDynamicDim ? DeclaredDim("") : DeclaredDim(dim));
  }
  return declared;
}

// The names in one function's body, or outside all functions.
struct CallFrame {
  std::string prefix;  // Of the names of its values.
  bool is_inlined = false;
  std::unordered_map<std::string_view, Ids> names = {};
  std::vector<std::string_view> defined = {};  // In order.
};

class Importer {
 public:
  Importer(const TosaFile& file, const Functions& functions, TosaGraph& result)
      : file_(file),
        source_(file.source),
        functions_(functions),
        result_(result),
        graph_(result.graph) {}

  absl::Status ReadModule(const std::vector<Operation>& operations) {
    CallFrame frame;
    for (const Operation& operation : operations) {
      if (operation.name == "builtin.module") {
        for (const mlir::Region& region : operation.regions) {
          SP_RETURN_IF_ERROR(ReadModule(region.operations));
        }
      } else if (operation.name != "func.func") {
        SP_RETURN_IF_ERROR(ReadOperation(operation, frame, graph_.nodes));
      } else if (const Function* function = functions_.EntryAt(operation)) {
        SP_RETURN_IF_ERROR(ReadEntry(*function));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadEntry(const Function& function) {
    CallFrame frame = {functions_.entry_count() > 1 ? function.name + "_" : ""};
    const mlir::Region& body = *function.body;
    Ids inputs;
    for (size_t i = 0; i < body.arguments.size(); ++i) {
      // Without its %, the name can be written in flags.
      const std::string name = frame.prefix + std::string(body.arguments[i].name.substr(1));
      inputs.push_back(NewValue(name, body.argument_types[i]));
    }
    graph_.inputs.insert(graph_.inputs.end(), inputs.begin(), inputs.end());
    SP_ASSIGN_OR_RETURN(const Ids outputs, ReadBody(function, inputs, frame, graph_.nodes));
    graph_.outputs.insert(graph_.outputs.end(), outputs.begin(), outputs.end());
    result_.functions.push_back(function.name);
    return absl::OkStatus();
  }

  absl::StatusOr<Ids> ReadBody(const Function& function, const Ids& inputs, CallFrame& frame,
                               std::vector<Node>& nodes) {
    SP_RETURN_IF_ERROR(
        Match(function.signature->inputs, inputs, frame, function.is_called, function.at));
    SP_ASSIGN_OR_RETURN(Ids outputs,
                        ReadRegion(*function.body, inputs, "func.return", frame, nodes));
    SP_RETURN_IF_ERROR(
        Match(function.signature->results, outputs, frame, function.is_called, function.at));
    return outputs;
  }

  // Returns what the terminator hands on.
  absl::StatusOr<Ids> ReadRegion(const mlir::Region& region, const Ids& arguments,
                                 const char* terminator, CallFrame& frame,
                                 std::vector<Node>& nodes) {
    const size_t outer = frame.defined.size();
    SP_RETURN_IF_ERROR(Match(region.argument_types, arguments, frame, false, source_.start()));
    SP_RETURN_IF_ERROR(Define(region.arguments, arguments, frame, source_.start()));
    Ids outputs;
    for (const Operation& operation : region.operations) {
      if (operation.name == terminator && &operation == &region.operations.back()) {
        SP_ASSIGN_OR_RETURN(outputs, Operands(operation, frame, false));
      } else {
        SP_RETURN_IF_ERROR(ReadOperation(operation, frame, nodes));
      }
    }
    for (; frame.defined.size() > outer; frame.defined.pop_back()) {
      frame.names.erase(frame.defined.back());
    }
    return outputs;
  }

  absl::Status ReadOperation(const Operation& operation, CallFrame& frame,
                             std::vector<Node>& nodes) {
    if (operation.name == "func.return" || operation.name == "tosa.yield") {
      return source_.Error(operation.at,
                           "func.return must end a function, and tosa.yield a region");
    }
    if (depth_ > kMaxDepth) {
      return source_.Error(operation.at,
                           absl::StrCat("calls recur, or nest over ", kMaxDepth, " deep"));
    }
    operand_count_ += operation.operands.size() + operation.result_types.size();
    if (++operation_count_ > kMaxNodes || operand_count_ > kMaxOperands) {
      return source_.Error(operation.at,
                           absl::StrCat("with its calls inlined, the graph has over ", kMaxNodes,
                                        " operations or ", kMaxOperands, " operands and results"));
    }
    if (const Function* callee = functions_.CalleeOf(operation)) {
      return Inline(operation, *callee, frame, nodes);
    }
    // With no dialect before the dot, it would be taken for an operator of ONNX's.
    const size_t dot = operation.name.find('.', 1);
    Node node = {
        .domain = operation.name.substr(0, dot), .op = operation.name.substr(dot + 1), .opset = 1};
    const auto [entry, is_new] = rules_.try_emplace(operation.name);
    if (is_new) entry->second = Registry::BuiltIn().Find(node.domain, node.op, 1).value_or(nullptr);
    const Rule* const rule = entry->second;
    SP_ASSIGN_OR_RETURN(node.inputs, Operands(operation, frame, rule == nullptr));
    if (rule != nullptr) SP_RETURN_IF_ERROR(ReadBodies(operation, frame, node));
    node.outputs = NewValues(operation.results, operation.result_types, frame);
    SP_RETURN_IF_ERROR(
        Match(operation.result_types, node.outputs, frame, rule == nullptr, operation.at));
    SP_RETURN_IF_ERROR(Define(operation.results, node.outputs, frame, operation.at));
    node.origin = {mlir::LocationText(source_, file_.module, operation.location), source_.path(),
                   source_.LineOf(operation.at), std::string(source_.LineFrom(operation.at))};
    node.name = operation.results.empty() ? absl::StrCat("line ", node.origin.line)
                                          : frame.prefix + std::string(operation.results[0].name);
    if (rule != nullptr) SP_RETURN_IF_ERROR(Complete(operation, *rule, node));
    nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  // Gives the node what its rule expects beyond the operation's own operands and results.
  absl::Status Complete(const Operation& operation, const Rule& rule, Node& node) {
    const bool declares = operation.name == "tosa.variable";
    std::vector<mlir::Type> variable_type;
    NodeFacts facts = {declares ? variable_type : operation.result_types, 0, nesting_ + 1};
    for (size_t i = 0; i < std::min(node.inputs.size(), rule.inputs().size()); ++i) {
      if (!is_constant_[node.inputs[i]]) facts.variable_inputs |= int64_t{1} << i;
    }
    if (operation.name.starts_with("tosa.variable")) {
      const std::string name = SymbolOf(operation);
      const auto found = variables_.find(name);
      facts.redeclared = found != variables_.end();
      if (declares) {
        SP_ASSIGN_OR_RETURN(variable_type.emplace_back(), ReadVariableType(file_, operation));
        node.name = absl::StrCat("@", name);
        node.outputs = {variables_[name] = NewValue(node.name, variable_type[0])};
      } else {
        node.inputs.insert(node.inputs.begin(), facts.redeclared ? found->second : kNoValue);
      }
    }
    if (node.op == "const" || node.op == "const_shape") {
      for (const ValueId id : node.outputs) is_constant_[id] = true;
    }
    // A rule has at least one output, which a node may leave out.
    if (node.outputs.empty() && (node.op == "variable_write" || node.op == "custom")) {
      node.outputs = {kNoValue};
    }
    SP_ASSIGN_OR_RETURN(node.attributes, ReadTosaAttributes(file_, operation, rule, facts));
    return absl::OkStatus();
  }

  absl::Status ReadBodies(const Operation& operation, CallFrame& frame, Node& node) {
    if (operation.regions.empty()) return absl::OkStatus();
    const ControlFlow* flow = FindControlFlow(node.domain, node.op, node.opset);
    if (flow == nullptr || operation.regions.size() > 2) {
      return source_.Error(operation.at, operation.name + " has too many regions");
    }
    ++nesting_, ++depth_;
    for (const mlir::Region& region : operation.regions) {
      Subgraph& body = node.bodies[node.bodies.empty() ? flow->first_body : flow->second_body];
      body.inputs = NewValues(region.arguments, region.argument_types, frame);
      SP_ASSIGN_OR_RETURN(body.outputs,
                          ReadRegion(region, body.inputs, "tosa.yield", frame, body.nodes));
    }
    --nesting_, --depth_;
    return absl::OkStatus();
  }

  absl::Status Inline(const Operation& call, const Function& callee, CallFrame& frame,
                      std::vector<Node>& nodes) {
    SP_ASSIGN_OR_RETURN(const Ids inputs, Operands(call, frame, true));
    CallFrame inner = {callee.name + "_", true};
    ++depth_;
    SP_ASSIGN_OR_RETURN(const Ids outputs, ReadBody(callee, inputs, inner, nodes));
    --depth_;
    SP_RETURN_IF_ERROR(Match(call.result_types, outputs, frame, true, call.at));
    return Define(call.results, outputs, frame, call.at);
  }

  ValueId NewValue(std::string name, const mlir::Type& type) {
    graph_.values.push_back({std::move(name), Declared(type), std::nullopt});
    types_.push_back(type);
    is_constant_.push_back(false);
    return static_cast<ValueId>(types_.size() - 1);
  }

  // One for each type, whether or not there are as many names.
  Ids NewValues(const std::vector<mlir::ValueName>& names, const std::vector<mlir::Type>& types,
                const CallFrame& frame) {
    Ids ids;
    for (const auto& [name, count] : names) {
      for (int64_t i = 0; i < count && ids.size() < types.size(); ++i) {
        const std::string number = count > 1 ? absl::StrCat("#", i) : "";
        ids.push_back(NewValue(frame.prefix + std::string(name) + number, types[ids.size()]));
      }
    }
    while (ids.size() < types.size()) ids.push_back(NewValue("unnamed", types[ids.size()]));
    return ids;
  }

  absl::Status Define(const std::vector<mlir::ValueName>& names, const Ids& ids, CallFrame& frame,
                      size_t at) const {
    const auto miscounted = [&] {
      return source_.Error(at,
                           absl::StrCat("the names do not number the ", ids.size(), " results"));
    };
    auto next = ids.begin();
    for (const auto& [name, count] : names) {
      if (count > ids.end() - next) return miscounted();
      if (!frame.names.try_emplace(name, next, next + count).second) {
        return source_.Error(source_.OffsetOf(name), std::string(name) + " is defined twice");
      }
      frame.defined.push_back(name);
      next += count;
    }
    return names.empty() || next == ids.end() ? absl::OkStatus() : miscounted();
  }

  absl::StatusOr<Ids> Operands(const Operation& operation, const CallFrame& frame, bool is_fixed) {
    Ids ids;
    ids.reserve(operation.operands.size());
    for (const auto& [name, number] : operation.operands) {
      const auto found = frame.names.find(name);
      if (found == frame.names.end() || number >= std::ssize(found->second)) {
        return source_.Error(
            source_.OffsetOf(name),
            absl::StrCat(std::string(name), number > 0 ? absl::StrCat("#", number) : "",
                         " is not defined here"));
      }
      const std::optional<mlir::Type>& type = operation.operand_types[ids.size()];
      ids.push_back(found->second[number]);
      if (type) SP_RETURN_IF_ERROR(Mention(*type, ids.back(), frame, is_fixed));
    }
    return ids;
  }

  absl::Status Match(const std::vector<mlir::Type>& types, const Ids& ids, const CallFrame& frame,
                     bool is_fixed, size_t at) {
    if (types.size() != ids.size()) {
      return source_.Error(types.empty() ? at : types[0].span.begin,
                           absl::StrCat("there are ", types.size(), " types here, but ", ids.size(),
                                        " values to have them"));
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      SP_RETURN_IF_ERROR(Mention(types[i], ids[i], frame, is_fixed));
    }
    return absl::OkStatus();
  }

  // MLIR wants a value's type written alike wherever it is.
  absl::Status Mention(const mlir::Type& type, ValueId id, const CallFrame& frame, bool is_fixed) {
    if (!type.SameAs(types_[id])) {
      const mlir::Span first = types_[id].span;
      return source_.Error(
          type.span.begin,
          absl::StrCat(graph_.values[id].name, " has the type ", std::string(source_.Of(first)),
                       " on line ", source_.LineOf(first.begin), ", and another here"));
    }
    if (type.kind == mlir::Type::Kind::kTensor && !frame.is_inlined) {
      result_.mentions.push_back({id, type.span, type.after_dims, is_fixed});
    }
    return absl::OkStatus();
  }

  const TosaFile& file_;
  const mlir::Source& source_;
  const Functions& functions_;
  TosaGraph& result_;
  Graph& graph_;
  std::vector<mlir::Type> types_;  // By ValueId, as is the next.
  std::vector<bool> is_constant_;
  std::unordered_map<std::string, const Rule*> rules_;  // Null where there is none.
  std::map<std::string, ValueId> variables_;
  int nesting_ = 0;  // Of regions.
  int depth_ = 0;    // Of regions and calls.
  size_t operation_count_ = 0;
  size_t operand_count_ = 0;
};

}  // namespace

bool IsMlirFile(const std::string& path) {
  constexpr std::array<std::string_view, 11> kStarts = {
      kMlirBytecodeMagic, "//",      "module",  "builtin.", "func.", "tosa.",
      "\"builtin.",       "\"func.", "\"tosa.", "#",        "!"};
  if (path.ends_with(".mlir") || path.ends_with(".mlirbc")) return true;
  constexpr size_t kHeadBytes = 4096;
  const absl::StatusOr<std::shared_ptr<const InputFile>> file = InputFile::Open(path);
  if (!file.ok()) return false;
  std::string head(std::min((*file)->size(), kHeadBytes), '\0');
  if (!(*file)->Read(0, head.size(), head.data()).ok()) return false;
  std::string_view text = head;
  // Space, and the bytes of a byte-order mark.
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\xef\xbb\xbf"), text.size()));
  return std::any_of(kStarts.begin(), kStarts.end(),
                     [&](std::string_view start) { return text.starts_with(start); });
}

absl::StatusOr<TosaGraph> ReadTosa(std::shared_ptr<const ModelFile> file, const std::string& path,
                                   const TosaOptions& options) {
  SP_ASSIGN_OR_RETURN(const tosa::Features target,
                      tosa::ParseTarget(options.profiles, options.extensions));
  const std::string level = options.level.empty() ? "none" : absl::AsciiStrToLower(options.level);
  if (level != "8k" && level != "none") {
    return Malformed("there is no level '", options.level, "'; the levels are 8k, none");
  }
  const std::string_view text = file->bytes();
  if (text.starts_with(kMlirBytecodeMagic)) {
    return Malformed(path,
                     ": this is MLIR bytecode, and only text is read; convert it with: "
                     "mlir-opt --mlir-print-op-generic ",
                     path, " -o model.mlir");
  }
  if (text.substr(0, 4).find('\0') != std::string_view::npos) {
    return Malformed(path, ": this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
  }
  const mlir::Source source(path, text);
  SP_ASSIGN_OR_RETURN(const mlir::Module module, mlir::Parse(source));
  SP_ASSIGN_OR_RETURN(const Functions functions, Functions::Of(source, module, options.function));
  TosaGraph result = {{}, std::move(file), {}, {}};
  const TosaFile context = {source, module, result.file, target, level};
  SP_RETURN_IF_ERROR(Importer(context, functions, result).ReadModule(module.operations));
  if (result.functions.empty() && result.graph.nodes.empty()) {
    return Malformed(path, ": there is no function with a body, and no operation");
  }
  return result;
}

}  // namespace shapeproof
