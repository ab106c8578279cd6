#include "engine/formats/onnx/function.h"

#include <limits>
#include <set>
#include <utility>

#include "engine/formats/errors.h"
#include "engine/formats/onnx/node.h"
#include "engine/formats/onnx/reader.h"
#include "engine/formats/onnx/wire.h"

namespace shapeproof {

using wire::Bytes;
using wire::Varint;

void AddOpsetImport(std::string_view message, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  for (auto fields = wire::Fields(message); fields.next();) {
    switch (fields.tag_and_type()) {
      case Bytes(1):
        domain = CanonicalDomain(fields.get_string());
        break;
      case Varint(2):
        version = fields.get_int64();
        break;
      default:
        fields.skip();
    }
  }
  opsets[domain] = version;
}

absl::Status CheckOpsets(const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    if (version < 0 || version > std::numeric_limits<int>::max()) {
      return Malformed("the opset import of the domain '", domain, "' has version ", version);
    }
    if (domain.empty() && version < kOldestOnnxOpset) {
      return absl::UnimplementedError(
          absl::StrCat("the model uses opset ", version, ", and the oldest supported is ",
                       kOldestOnnxOpset, "; onnx.version_converter can upgrade it"));
    }
  }
  return absl::OkStatus();
}

absl::Status AddFunction(std::string_view message, OnnxFunctions& functions) {
  OnnxFunction function;
  std::string domain;
  std::string name;
  std::string overload;
  for (auto fields = wire::Fields(message); fields.next();) {
    switch (fields.tag_and_type()) {
      case Bytes(1):
        name = fields.get_string();
        break;
      case Bytes(4):
        function.inputs.push_back(fields.get_string());
        break;
      case Bytes(5):
        function.outputs.push_back(fields.get_string());
        break;
      case Bytes(7):
        function.nodes.push_back(wire::View(fields));
        break;
      case Bytes(9):
        AddOpsetImport(wire::View(fields), function.opsets);
        break;
      case Bytes(10):
        domain = CanonicalDomain(fields.get_string());
        break;
      case Bytes(11):
        function.defaults.push_back(wire::View(fields));
        break;
      case Bytes(13):
        overload = fields.get_string();
        break;
      default:
        fields.skip();
    }
  }
  std::set<std::string> defaults;
  for (const std::string_view attribute : function.defaults) {
    const auto [given, is_new] = defaults.insert(ReadAttributeHeader(attribute).name);
    if (!is_new) return Malformed("the function '", name, "' has two defaults for '", *given, "'");
  }
  if (functions.try_emplace({domain, name, overload}, std::move(function)).second) {
    return absl::OkStatus();
  }
  return Malformed("the function '", name, "' of the domain '", domain, "' is defined twice");
}

}  // namespace shapeproof
