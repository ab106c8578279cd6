#include "engine/api/model_state.h"
#include "engine/api/stored_domain.h"
#include "engine/formats/errors.h"
#include "engine/formats/model_reader.h"
#include "engine/formats/onnx_export.h"
#include "engine/formats/onnx_writer.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

api::Model FromOnnx(OnnxGraph read, const std::string& path) {
  DomainFlags assumed = OrThrow(Within(path, ReadStoredDomain(read.file->bytes())));
  return Access::Make<api::Model>(std::move(read), path, std::move(assumed));
}

}  // namespace

VerifyOptions OptionsFor(const api::Model& model, const api::Domain& domain,
                         double timeout_seconds) {
  if (!(timeout_seconds >= 0)) Throw("the timeout must be 0 seconds or more");
  DomainFlags flags = {domain.dims, domain.assume, domain.values, domain.dtypes, domain.ranks};
  AddStoredDomain(Access::StateOf(model).assumed, flags);
  return {std::move(flags), absl::Seconds(timeout_seconds)};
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

namespace api {

Model Model::Load(const std::string& path, const TosaTarget& target) {
  const TosaOptions options = {target.profiles, target.extensions, target.level, target.function};
  if (!IsMlirFile(path)) {
    OrThrow(RefuseTosaOptions(options));
    return FromOnnx(OrThrow(ReadOnnxFile(path)), path);
  }
  TosaGraph read = OrThrow(ReadTosaFile(path, options));
  return Access::Make<Model>(OnnxGraph{std::move(read.graph), read.file, {}, {}}, path,
                             DomainFlags(), 0, read.functions.size());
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
  if (state_->source.file != nullptr) return std::string(state_->source.file->bytes());
  return OrThrow(WithStoredDomain(OrThrow(ExportOnnx(state_->source.graph, state_->built_opset)),
                                  state_->assumed));
}

void Model::Save(const std::string& path) const {
  OrThrow(WriteOnnxCopy(state_->source, state_->path, Bytes(), path));
}

Domain Model::domain() const {
  return {state_->assumed.dims, state_->assumed.assumptions, state_->assumed.values};
}

}  // namespace api
}  // namespace shapeproof
