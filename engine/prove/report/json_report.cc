#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json_text.h"
#include "engine/prove/explain/inquiry.h"
#include "engine/prove/report/combined_report.h"
#include "engine/prove/report/phrases.h"
#include "engine/prove/report/report.h"
#include "ops/types/ragged.h"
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
  if (const auto& ragged = tensor.ragged) {
    json["ragged"] = {{"component_axis", ragged->component_axis},
                      {"axis", ragged->axis},
                      {"total", ToString(ragged->total)}};
  }
  return json;
}

Json ChoiceJson(const DTypeChoice& choice) {
  Json json = Json::object();
  for (const auto& [input, dtype] : choice) json[input] = DTypeName(dtype);
  return json;
}

Json DimsJson(const DimSizes& sizes) {
  Json json = Json::object();
  for (const auto& [name, size] : sizes) json[name] = static_cast<int64_t>(size);
  return json;
}

// An optional key is left out, rather than empty.
void SetIfAny(Json& object, const char* key, const Json& value) {
  if (!value.empty() && value != "") object[key] = value;
}

Json OriginJson(const Origin& origin) {
  Json json;
  SetIfAny(json, "module", origin.module);
  SetIfAny(json, "file", origin.file);
  if (origin.line > 0) json["line"] = origin.line;
  SetIfAny(json, "code", origin.code);
  return json;
}

Json SideJson(const Side& side) {
  Json json = {{"term", side.term}, {"formula", side.formula}};
  SetIfAny(json, "concrete", side.number);
  return json;
}

Json StepJson(const Graph& graph, const TraceStep& step) {
  const Value& value = graph.values[step.value];
  Json json = {{"value", value.name}, {"kind", step.node != nullptr ? "node" : SourceKind(value)}};
  if (step.node != nullptr) {
    json["node"] = step.node->name;
    json["op"] = step.node->op;
    SetIfAny(json, "origin", OriginJson(step.node->origin));
  }
  json["formula"] = step.formula;
  SetIfAny(json, "concrete", step.number);
  return json;
}

Json DiagnosticJson(const Graph& graph, const Diagnostic& diagnostic) {
  const Finding& finding = diagnostic.finding;
  Json json = {{"status", OutcomeName(finding.outcome)},
               {"node", finding.node},
               {"op", finding.op},
               {"constraint", finding.constraint},
               {"message", finding.message},
               {"count", 1 + diagnostic.repeats.size()}};
  for (const Node* node : diagnostic.repeats) json["other_nodes"].push_back(node->name);
  if (finding.at != nullptr) SetIfAny(json, "origin", OriginJson(finding.at->origin));
  SetIfAny(json, "dtypes", ChoiceJson(finding.dtypes));
  if (const auto& example = finding.counterexample) {
    json["counterexample"] = {{"dims", DimsJson(example->dims)}, {"message", example->message}};
  }
  for (const DimSizes& sizes : diagnostic.nearest) {
    json["nearest"].push_back({{"dims", DimsJson(sizes)}});
  }
  SetIfAny(json, "rule", diagnostic.rule);
  for (const Side& side : diagnostic.sides) json["sides"].push_back(SideJson(side));
  for (const Trace& trace : diagnostic.traces) {
    Json steps;
    for (const TraceStep& step : trace) steps.push_back(StepJson(graph, step));
    if (!steps.empty()) json["traces"].push_back({{"steps", steps}});
  }
  SetIfAny(json, "clashes", diagnostic.clashes);
  SetIfAny(json, "notes", diagnostic.notes);
  return json;
}

void AddSteps(const FailingRun& run, Json& counterexample) {
  counterexample["step"] = run.step;
  for (const auto& [step, dims] : run.later) {
    counterexample["later_steps"].push_back({{"step", step}, {"dims", DimsJson(dims)}});
  }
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
  const Explanation& explanation = report.explanation;
  Json json = {{"format", kFormat},
               {"verdict", VerdictName(analysis.verdict)},
               {"obligations", ObligationsJson(analysis)},
               {"findings", Json::array()},
               {"contract", {{"requires", Json::array()}, {"exact", analysis.contract.exact}}},
               {"outputs", Json::array()}};
  for (const Diagnostic& diagnostic : explanation.diagnostics) {
    json["findings"].push_back(DiagnosticJson(graph, diagnostic));
    if (explanation.run && diagnostic.finding.counterexample) {
      AddSteps(*explanation.run, json["findings"].back()["counterexample"]);
    }
  }
  if (const Audit* audit = report.audit) {
    json["audit"] = {{"confirmed", audit->confirmed},
                     {"undecided", audit->undecided},
                     {"contradicted", audit->contradicted}};
  }
  for (const Independence& one : report.independence) json["independent"][one.dim] = one.holds();
  SetIfAny(json, "notes", explanation.notes);
  if (const std::optional<tosa::Features>& needs = explanation.needs) {
    json["needs"] = {{"profiles", tosa::FeatureNames(*needs & tosa::kProfiles)},
                     {"extensions", tosa::FeatureNames(*needs & tosa::kExtensions)}};
  }
  for (const auto& [choice, verdict] : analysis.choices) {
    json["dtypes"].push_back({{"inputs", ChoiceJson(choice)}, {"verdict", VerdictName(verdict)}});
  }
  for (const Cond& condition : analysis.contract.conditions) {
    json["contract"]["requires"].push_back(ToString(condition));
  }
  if (const std::optional<Suggestion>& suggestion = explanation.suggest) {
    json["contract"]["suggest"] = suggestion->words;
    json["contract"]["suggest_gives"] = VerdictName(suggestion->verdict);
  }
  if (std::ranges::any_of(analysis.domain.dims, EndsByDefault)) {
    json["default_dim_range"] = {static_cast<int64_t>(kDefaultDimRange.low),
                                 static_cast<int64_t>(kDefaultDimRange.high)};
  }
  for (const ValueId id : graph.outputs) {
    json["outputs"].push_back(ValueJson(graph.values[id], analysis.values[id]));
  }
  for (size_t id = 0; report.all_values && id < graph.values.size(); ++id) {
    json["tensors"].push_back(ValueJson(graph.values[id], analysis.values[id]));
  }
  return IndentedJson(json);
}

std::string CombinedJson(const std::vector<ModelReport>& models) {
  Json json = {{"format", kFormat}, {"models", Json::array()}};
  for (const ModelReport& model : models) {
    Json& entry = json["models"].emplace_back(Json{{"model", model.path}});
    if (model.report.ok()) {
      entry["report"] = Json::parse(*model.report);
    } else {
      entry["error"] = std::string(model.report.status().message());
    }
  }
  return IndentedJson(json);
}

}  // namespace shapeproof
