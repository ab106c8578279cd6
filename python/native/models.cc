#include "python/native/models.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <shapeproof/answers.hpp>
#include <shapeproof/description.hpp>
#include <shapeproof/export.hpp>

#include "python/native/text.h"
#include "python/native/unlocked.h"

namespace shapeproof::python {
namespace {

namespace nb = nanobind;

nb::object DeclaredShape(const api::DeclaredValue& value) {
  if (!value.shape) return nb::none();
  nb::list shape;
  for (const api::DeclaredValue::Dim& dim : *value.shape) {
    if (const auto* size = std::get_if<int64_t>(&dim)) {
      shape.append(*size);
    } else if (const auto* name = std::get_if<std::string>(&dim)) {
      shape.append(Text(*name));
    } else {
      shape.append(nb::none());
    }
  }
  return shape;
}

nb::dict DescribeAsDict(const api::Model& model) {
  const api::Description description = api::Describe(model);
  const nb::dict metadata, inputs, outputs, overridable, all;
  for (const auto& [key, value] : description.metadata) metadata[Text(key)] = Text(value);
  for (const api::DeclaredValue& input : description.inputs) {
    inputs[Text(input.name)] = DeclaredShape(input);
    if (input.overridable) overridable[Text(input.name)] = ToString(*input.overridable);
  }
  for (const api::DeclaredValue& output : description.outputs) {
    outputs[Text(output.name)] = DeclaredShape(output);
  }
  all["producer_name"] = Text(description.producer_name);
  all["domain"] = Text(description.domain);
  all["version"] = description.version;
  all["doc_string"] = Text(description.doc_string);
  all["graph_name"] = Text(description.graph_name);
  all["graph_doc_string"] = Text(description.graph_doc_string);
  all["metadata"] = metadata;
  all["inputs"] = inputs;
  all["outputs"] = outputs;
  all["overridable"] = overridable;
  all["operators"] = Texts({description.operators.begin(), description.operators.end()});
  return all;
}

}  // namespace

void BindModelFunctions(nb::module_& module) {
  module.def(
      "load_outline", [](const std::filesystem::path& path) { return api::Model::Load(path); },
      Unlocked());
  module.def("describe", DescribeAsDict);
  module.def("bytes_of", [](const api::Model& model) {
    const std::string bytes = model.Bytes();
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("fingerprint", api::FingerprintOf, Unlocked());
  module.def("with_inputs", api::WithInputs, Unlocked());
  module.def("flags_of", [](const api::Domain& domain) { return Texts(ToFlags(domain)); });
  module.def(
      "derive_contract",
      [](const api::Model& model, const api::Domain& domain, double timeout,
         const std::stop_source& stop) {
        return api::DeriveContract(model, {}, domain, {timeout, stop.get_token()}).json;
      },
      Unlocked());
  module.def("record_answers", [](const nb::callable& work) {
    nb::object result;
    const std::string answers = api::RecordAnswers([&] { result = work(); });
    return nb::make_tuple(result, answers);
  });
  module.def("replay_answers", [](const std::string& answers, const nb::callable& work) {
    nb::object result;
    api::ReplayAnswers(answers, [&] { result = work(); });
    return result;
  });
}

}  // namespace shapeproof::python
