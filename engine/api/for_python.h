// What the Python package needs beyond the public API. libshapeproof.so does not export these.
#pragma once

#include <shapeproof/model.hpp>
#include <string>

namespace shapeproof::for_python {

// As in domain_file.h.
std::string DomainFileBeside(const std::string& model_path);
void AddDomainFile(const std::string& path, api::Domain& domain, api::TosaTarget& target);

// A copy of an ONNX model that no longer needs its file. Files of external data stay mapped.
api::Model InMemory(const api::Model& model);

}  // namespace shapeproof::for_python
