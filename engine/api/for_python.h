// What the Python package needs beyond the public API. libshapeproof.so does not export these.
#pragma once

#include <shapeproof/model.hpp>
#include <string>
#include <vector>

namespace shapeproof::for_python {

// As in domain_file.h.
std::string DomainFileBeside(const std::string& model_path);
void AddDomainFile(const std::string& path, api::Domain& domain, api::TosaTarget& target);

// As Model::Load, but the model keeps its whole file in memory and has no further need of it.
api::Model LoadWhole(const std::string& path, const api::TosaTarget& target);

// What ONNX Runtime's session options can name in order to replace it.
std::vector<std::string> ConstantNames(const api::Model& model);

}  // namespace shapeproof::for_python
