#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/formats/mlir/scanner.h"
#include "engine/formats/mlir/syntax.h"

namespace shapeproof {

struct Function {
  std::string name;
  size_t at = 0;
  const mlir::Signature* signature = nullptr;
  const mlir::Region* body = nullptr;
  bool is_private = false;
  bool is_called = false;
  bool is_entry = false;  // Its arguments are inputs of the graph.
};

// The functions of a file that have bodies.
class Functions {
 public:
  // With no `only`, every function is an entry, unless it is private and is called.
  static absl::StatusOr<Functions> Of(const mlir::Source& source, const mlir::Module& module,
                                      const std::string& only);

  int entry_count() const { return entry_count_; }
  // These give null if there is none.
  const Function* EntryAt(const mlir::Operation& definition) const;
  const Function* CalleeOf(const mlir::Operation& call) const;

 private:
  absl::Status Collect(const mlir::Source& source, const std::vector<mlir::Operation>& operations,
                       std::vector<std::string>& callees);

  std::map<std::string, Function> by_name_;
  int entry_count_ = 0;
};

// The name that a function, a call or a variable operation has among its attributes.
std::string SymbolOf(const mlir::Operation& operation);

}  // namespace shapeproof
