#include "engine/formats/mlir/tosa_functions.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/formats/errors.h"

namespace shapeproof {

std::string SymbolOf(const mlir::Operation& operation) {
  for (const char* key : {"callee", "sym_name", "name"}) {
    if (const mlir::Attribute* found = operation.Find(key)) return found->text;
  }
  return "";
}

absl::StatusOr<Functions> Functions::Of(const mlir::Source& source, const mlir::Module& module,
                                        const std::string& only) {
  Functions functions;
  std::vector<std::string> callees;
  SP_RETURN_IF_ERROR(functions.Collect(source, module.operations, callees));
  for (const std::string& name : callees) {
    if (functions.by_name_.contains(name)) functions.by_name_[name].is_called = true;
  }
  std::string names;
  for (auto& [name, function] : functions.by_name_) {
    function.is_entry = only.empty() ? !function.is_private || !function.is_called
                                     : only == name || only == absl::StrCat("@", name);
    functions.entry_count_ += function.is_entry ? 1 : 0;
    absl::StrAppend(&names, names.empty() ? "; there are " : ", ", name);
  }
  if (!only.empty() && functions.entry_count_ == 0) {
    return Malformed(source.path(), ": there is no function '", only, "'", names);
  }
  return functions;
}

absl::Status Functions::Collect(const mlir::Source& source,
                                const std::vector<mlir::Operation>& operations,
                                std::vector<std::string>& callees) {
  for (const mlir::Operation& operation : operations) {
    if (operation.name == "func.call") callees.push_back(SymbolOf(operation));
    for (const mlir::Region& region : operation.regions) {
      SP_RETURN_IF_ERROR(Collect(source, region.operations, callees));
    }
    if (operation.name != "func.func" || operation.regions.empty()) continue;
    const mlir::Region& body = operation.regions[0];
    if (body.operations.empty()) continue;
    const mlir::Attribute* type = operation.Find("function_type");
    const mlir::Attribute* visibility = operation.Find("sym_visibility");
    if (type == nullptr || !type->signature || body.operations.back().name != "func.return") {
      return source.Error(operation.at,
                          "a function needs a function_type, and must end in a return");
    }
    const Function function = {SymbolOf(operation), operation.at, type->signature.get(), &body,
                               visibility != nullptr && visibility->text != "public"};
    if (!by_name_.emplace(function.name, function).second) {
      return source.Error(operation.at, "the function @" + function.name + " is defined twice");
    }
  }
  return absl::OkStatus();
}

const Function* Functions::EntryAt(const mlir::Operation& definition) const {
  const auto found = by_name_.find(SymbolOf(definition));
  const bool is_it = found != by_name_.end() && found->second.at == definition.at;
  return is_it && found->second.is_entry ? &found->second : nullptr;
}

const Function* Functions::CalleeOf(const mlir::Operation& call) const {
  if (call.name != "func.call") return nullptr;
  const auto found = by_name_.find(SymbolOf(call));
  return found == by_name_.end() ? nullptr : &found->second;
}

}  // namespace shapeproof
