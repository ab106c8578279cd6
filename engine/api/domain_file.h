// A text file of the command line's flags for one model: its domain, and for TOSA its target.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "engine/formats/mlir/tosa_reader.h"
#include "engine/prove/verify/domain.h"

namespace shapeproof {

// The model's path with the extension .domain, if there is such a file. Otherwise empty.
std::string DomainFileBeside(const std::string& model);

// Lists grow, and a level or a function that is set already stays.
absl::Status AddDomainFile(const std::string& path, DomainFlags& domain, TosaOptions& tosa);

}  // namespace shapeproof
