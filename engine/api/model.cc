#include "engine/api/domain_file.h"
#include "engine/api/for_python.h"
#include "engine/api/model_state.h"
#include "engine/api/stored_domain.h"
#include "engine/formats/errors.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/onnx/export.h"
#include "engine/formats/onnx/writer.h"
#include "engine/formats/output_file.h"
#include "solver/printer.h"
#include "solver/stop.h"

namespace shapeproof {
namespace {

api::Model FromOnnx(OnnxGraph read, const std::string& path) {
  DomainFlags assumed = OrThrow(Within(path, ReadStoredDomain(read.file->bytes())));
  return Access::Make<api::Model>(std::move(read), path, std::move(assumed));
}

DomainFlags FlagsOf(const api::Domain& domain) {
  return {domain.dims, domain.assume, domain.values, domain.dtypes, domain.ranks, domain.shapes};
}

TosaOptions OptionsFor(const api::TosaTarget& target) {
  return {target.profiles, target.extensions, target.level, target.function};
}

api::Model LoadWith(decltype(ReadOnnxFile)& read_onnx, const std::string& path,
                    const api::TosaTarget& target) {
  const TosaOptions options = OptionsFor(target);
  if (!IsMlirFile(path)) {
    OrThrow(RefuseTosaOptions(options));
    return FromOnnx(OrThrow(read_onnx(path)), path);
  }
  TosaGraph read = OrThrow(ReadTosaFile(path, options));
  return Access::Make<api::Model>(OnnxGraph{std::move(read.graph), read.file, {}, {}}, path,
                                  DomainFlags(), 0, read.functions.size());
}

}  // namespace

void ThrowIfStopped() {
  if (StopScope::Token().stop_requested()) Throw("the check was stopped");
}

VerifyOptions OptionsFor(const api::Model& model, const api::Domain& domain,
                         double timeout_seconds) {
  if (!(timeout_seconds >= 0)) Throw("the timeout must be 0 seconds or more");
  DomainFlags flags = FlagsOf(domain);
  AddStoredDomain(Access::StateOf(model).assumed, flags);
  return {.domain = std::move(flags),
          .solver_time = absl::Seconds(timeout_seconds),
          .progress = [](size_t /*done*/) { ThrowIfStopped(); }};
}

std::vector<api::ValueType> TypesOf(const std::vector<ValueId>& ids, const Graph& graph,
                                    const Analysis& analysis) {
  std::vector<api::ValueType> types;
  for (const ValueId id : ids) {
    const TensorInfo& value = analysis.values[id];
    types.push_back({graph.values[id].name, Publish(value.dtype)});
    if (!value.shape) continue;
    std::vector<std::string>& shape = types.back().shape.emplace();
    for (const Expr& dim : *value.shape) shape.push_back(ToString(dim));
  }
  return types;
}

namespace for_python {

std::string DomainFileBeside(const std::string& model_path) {
  return shapeproof::DomainFileBeside(model_path);
}

void AddDomainFile(const std::string& path, api::Domain& domain, api::TosaTarget& target) {
  DomainFlags flags = FlagsOf(domain);
  TosaOptions tosa = OptionsFor(target);
  OrThrow(shapeproof::AddDomainFile(path, flags, tosa));
  domain = {flags.dims, flags.assumptions, flags.values, flags.dtypes, flags.ranks, flags.shapes};
  target = {tosa.profiles, tosa.extensions, tosa.level, tosa.function};
}

api::Model LoadWhole(const std::string& path, const api::TosaTarget& target) {
  return LoadWith(ReadOnnxFile, path, target);
}

std::vector<std::string> ConstantNames(const api::Model& model) {
  std::vector<std::string> names;
  for (const Value& value : GraphOf(model).values) {
    if (value.constant) names.push_back(value.name);
  }
  return names;
}

}  // namespace for_python

namespace api {

Model Model::Load(const std::string& path, const TosaTarget& target) {
  return LoadWith(ReadOnnxLazily, path, target);
}

Model Model::Parse(std::string_view bytes) {
  const std::string path = "<bytes>";
  if (bytes.empty()) Throw(path, ": there are none");
  absl::StatusOr<OnnxGraph> read = ReadOnnxBytes(bytes, path);
  // No file has that path, so none is found beside it.
  if (absl::IsNotFound(read.status())) Throw(path, ": it has external data; load it by its path");
  return FromOnnx(OrThrow(std::move(read)), path);
}

std::string Model::Bytes() const {
  if (const auto& file = state_->source.file) {
    return OrThrow(Within(state_->path, file->Read(file->bytes())));
  }
  return OrThrow(WithStoredDomain(OrThrow(ExportOnnx(state_->source.graph, state_->built_opset)),
                                  state_->assumed));
}

void Model::Save(const std::string& path) const {
  const OnnxGraph& source = state_->source;
  if (source.file != nullptr && IsSameFile(source.file->absolute_path(), path)) {
    Throw(path, ": the model was loaded from that file; save it to another");
  }
  OrThrow(IsTosa(source.graph) ? WriteFileWhole(path, Bytes())
                               : WriteOnnxCopy(source, Bytes(), path));
}

Domain Model::domain() const {
  return {state_->assumed.dims, state_->assumed.assumptions, state_->assumed.values};
}

}  // namespace api
}  // namespace shapeproof
