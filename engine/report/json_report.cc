#include <nlohmann/json.hpp>

#include "engine/report/report.h"
#include "solver/printer.h"

namespace shapeproof {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

// What is not known is null.
Json ValueJson(const Value& value, const TensorInfo& tensor) {
  Json json = {{"name", value.name}, {"dtype", nullptr}, {"shape", nullptr}};
  if (tensor.dtype != DType::kUnknown) json["dtype"] = DTypeName(tensor.dtype);
  if (tensor.length) json["length"] = ToString(*tensor.length);
  if (tensor.has_value) json["has_value"] = ToString(*tensor.has_value);
  if (!tensor.shape) return json;
  json["shape"] = Json::array();
  for (const Expr& dim : *tensor.shape) json["shape"].push_back(ToString(dim));
  return json;
}

Json ChoiceJson(const DTypeChoice& choice) {
  Json json = Json::object();
  for (const auto& [input, dtype] : choice) json[input] = DTypeName(dtype);
  return json;
}

Json FindingJson(const Finding& finding) {
  Json json = {{"status", OutcomeName(finding.outcome)},
               {"node", finding.node},
               {"op", finding.op},
               {"constraint", finding.constraint},
               {"message", finding.message}};
  if (!finding.dtypes.empty()) json["dtypes"] = ChoiceJson(finding.dtypes);
  if (!finding.counterexample) return json;
  Json dims = Json::object();
  for (const auto& [name, size] : finding.counterexample->dims) {
    dims[name] = static_cast<int64_t>(size);
  }
  json["counterexample"] = {{"dims", dims}, {"message", finding.counterexample->message}};
  if (!finding.dtypes.empty()) json["counterexample"]["dtypes"] = json["dtypes"];
  return json;
}

Json ObligationsJson(const Analysis& analysis) {
  Json json = {{"total", 0}};
  int total = 0;
  for (const Outcome outcome :
       {Outcome::kProved, Outcome::kRuntime, Outcome::kRefuted, Outcome::kUnknown}) {
    json[OutcomeName(outcome)] = analysis.Count(outcome);
    total += analysis.Count(outcome);
  }
  json["total"] = total;
  return json;
}

}  // namespace

std::string JsonReport(const Report& report) {
  const Graph& graph = report.graph;
  const Analysis& analysis = report.analysis;
  const bool all_values = report.all_values;
  Json json = {{"format", kFormat},
               {"verdict", VerdictName(analysis.verdict)},
               {"obligations", ObligationsJson(analysis)},
               {"findings", Json::array()},
               {"contract", {{"requires", Json::array()}, {"exact", analysis.contract.exact}}},
               {"outputs", Json::array()}};
  for (const Finding& finding : analysis.findings) json["findings"].push_back(FindingJson(finding));
  for (const auto& [choice, verdict] : analysis.choices) {
    json["dtypes"].push_back({{"inputs", ChoiceJson(choice)}, {"verdict", VerdictName(verdict)}});
  }
  for (const Cond& condition : analysis.contract.conditions) {
    json["contract"]["requires"].push_back(ToString(condition));
  }
  for (const ValueId id : graph.outputs) {
    json["outputs"].push_back(ValueJson(graph.values[id], analysis.values[id]));
  }
  for (size_t id = 0; all_values && id < graph.values.size(); ++id) {
    json["tensors"].push_back(ValueJson(graph.values[id], analysis.values[id]));
  }
  // All in ASCII, so that no name can reach a terminal as a control code.
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace shapeproof
