#include "engine/prove/report/report.h"

#include <mutex>
#include <numeric>
#include <shapeproof/report.hpp>

#include "engine/api/counterexample.h"
#include "engine/api/model_state.h"
#include "engine/contract/derive/make_contract.h"
#include "engine/contract/file/fingerprint.h"
#include "engine/formats/errors.h"
#include "engine/prove/audit/auditor.h"
#include "engine/prove/explain/explainer.h"
#include "solver/printer.h"
#include "solver/stop.h"

namespace shapeproof {

struct api::Report::State {
  shapeproof::Report View() const {
    shapeproof::Report view = {GraphOf(model), analysis, explanation, Access::StateOf(model).path};
    if (audit) view.audit = &*audit;
    return view;
  }
  std::string Written(std::string (*write)(const shapeproof::Report&)) const {
    const std::lock_guard lock(*pool_mutex);
    return write(View());
  }

  Model model;
  VerifyOptions options;
  Analysis analysis;
  Explanation explanation;
  std::optional<Audit> audit;
  // Held by whatever may build expressions in the analysis's pool.
  std::unique_ptr<std::mutex> pool_mutex = std::make_unique<std::mutex>();
};

namespace {

// By public status.
constexpr Outcome kOutcomes[] = {Outcome::kRefuted, Outcome::kRuntime, Outcome::kUnknown,
                                 Outcome::kWarning};

static_assert(static_cast<int>(api::Verdict::kUnknown) == static_cast<int>(Verdict::kUnknown));

api::Finding Publish(const Finding& finding) {
  const auto status = std::ranges::find(kOutcomes, finding.outcome) - kOutcomes;
  api::Finding result = {static_cast<api::Finding::Status>(status), finding.node, finding.op,
                         finding.constraint, finding.message};
  if (finding.at != nullptr) {
    result.file = finding.at->origin.file;
    result.line = finding.at->origin.line;
  }
  if (const std::optional<Counterexample>& example = finding.counterexample) {
    result.counterexample.emplace(example->dims.begin(), example->dims.end());
  }
  return result;
}

}  // namespace

namespace api {

std::string ToString(Verdict verdict) {
  return VerdictName(static_cast<shapeproof::Verdict>(verdict));
}

std::string ToString(Finding::Status status) {
  return OutcomeName(kOutcomes[static_cast<int>(status)]);
}

Report Check(const Model& model, const Domain& domain, const CheckOptions& options) {
  const StopScope stoppable(options.stop);
  const Graph& graph = GraphOf(model);
  VerifyOptions plain = OptionsFor(model, domain, options.timeout_seconds);
  VerifyOptions verify = plain;
  verify.keep_proofs = true;  // The HTML report lists them.
  Z3Backend z3(verify.solver_time);
  std::optional<Auditor> auditor;
  if (options.audit) OrThrow(auditor.emplace(verify.solver_time).Start());
  Analysis analysis =
      OrThrow(auditor ? auditor->Verify(graph, verify, z3) : Verify(graph, verify, z3));
  Explanation explanation = Explain(graph, verify.domain, analysis, z3);
  std::optional<Audit> audit;
  if (auditor) {
    audit = auditor->Examine(analysis);
    ApplyAudit(*audit, analysis, explanation);
  }
  ThrowIfStopped();
  return Access::Make<Report>(model, std::move(plain), std::move(analysis), std::move(explanation),
                              std::move(audit));
}

Verdict Report::verdict() const { return static_cast<Verdict>(state_->analysis.verdict); }

std::vector<Finding> Report::findings() const {
  std::vector<Finding> all;
  all.reserve(state_->explanation.diagnostics.size());
  for (const Diagnostic& cause : state_->explanation.diagnostics) {
    all.push_back(Publish(cause.finding));
  }
  return all;
}

Contract Report::contract() const {
  const std::lock_guard lock(*state_->pool_mutex);
  Contract result = {{}, state_->analysis.contract.exact};
  if (const auto& suggestion = state_->explanation.suggest) result.suggest = suggestion->words;
  for (const Cond& condition : state_->analysis.contract.conditions) {
    result.conditions.push_back(shapeproof::ToString(condition));
  }
  return result;
}

std::optional<AuditCounts> Report::audit() const {
  const std::optional<Audit>& audit = state_->audit;
  if (!audit) return std::nullopt;
  return AuditCounts{audit->confirmed, audit->undecided, audit->contradicted};
}

std::vector<ValueType> Report::outputs() const {
  const std::lock_guard lock(*state_->pool_mutex);
  return TypesOf(GraphOf(state_->model).outputs, GraphOf(state_->model), state_->analysis);
}

std::vector<ValueType> Report::values() const {
  const std::lock_guard lock(*state_->pool_mutex);
  std::vector<ValueId> ids(GraphOf(state_->model).values.size());
  std::iota(ids.begin(), ids.end(), 0);
  return TypesOf(ids, GraphOf(state_->model), state_->analysis);
}

std::string Report::Text(bool verbose) const {
  const std::lock_guard lock(*state_->pool_mutex);
  shapeproof::Report report = state_->View();
  report.verbose = verbose;
  return TextReport(report);
}

std::string Report::Json() const { return state_->Written(JsonReport); }
std::string Report::Sarif() const { return state_->Written(SarifReport); }
std::string Report::Html() const { return state_->Written(HtmlReport); }

std::optional<Tensors> Report::FailingInputs(const std::stop_token& stop) const {
  const StopScope stoppable(stop);
  const std::lock_guard lock(*state_->pool_mutex);
  Z3Backend z3(state_->options.solver_time);
  auto found = FindCounterexample(state_->View(), state_->options.domain, z3);
  ThrowIfStopped();
  if (absl::IsNotFound(found.status())) return std::nullopt;
  OrThrow(found.status());
  Tensors inputs;
  for (NamedTensor& input : found->tensors) {
    inputs[input.name] = Access::Publish(std::move(input.tensor));
  }
  return inputs;
}

std::string Report::ContractJson(const std::stop_token& stop) const {
  const StopScope stoppable(stop);
  if (Access::StateOf(state_->model).function_count > 1) {
    Throw("a contract is for one function; name it when you load the model");
  }
  if (Contradicts(state_->View().audit))
    Throw("cvc5 contradicts the proof, so there is no contract");
  ContractFile contract = OrThrow(MakeContract(GraphOf(state_->model), state_->options));
  ThrowIfStopped();
  const auto& model = Access::StateOf(state_->model);
  const auto file = model.source.file != nullptr
                        ? model.source.file
                        : OrThrow(ModelFile::CopyOf(state_->model.Bytes()));
  contract.fingerprint = OrThrow(Within(model.path, Fingerprint(*file, model.source.data)));
  return ToJson(contract);
}

}  // namespace api
}  // namespace shapeproof
