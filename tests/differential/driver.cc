// Checks and runs many models in one process, for engine.py. A request is a line of words, and an
// answer is lines of tab-separated fields up to the line "end".
//
//   operators          The rules' text, which of them say how axes flow, and the sample nodes of
//                      tests/backends/samples.cc.
//   check BYTES FLAGS  Then the ONNX model, and a line for each flag, such as "dim n=0..".
//   run WAY N          Then N tensors, for the model last checked. WAY is "default", "fenced" for
//                      the same on the fenced device, "narrow" for that without the CPU's best
//                      instruction set, or "all" for the fenced device with every check on.
//   evaluate BYTES 0   Then a model with no inputs, which is checked, run and forgotten.
//   guard N            Then N tensors, for that model's contract file.
//   rows DIM           Whether that model's rows are independent, and where its outputs have them.
//   misstate OP        From then on, the rule says that every axis of the first input is a lane.
//
// A tensor is the line "tensor NAME DTYPE BYTES DIM..." and then its bytes.

#include <algorithm>
#include <iostream>
#include <shapeproof/guard.hpp>
#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/simd_targets.h"
#include "base/status_macros.h"
#include "engine/backends/cpu/cpu_device.h"
#include "engine/compile/kernel_evaluator.h"
#include "engine/contract/derive/make_contract.h"
#include "engine/contract/guard/fed_tensor.h"
#include "engine/formats/onnx/reader.h"
#include "engine/prove/report/report.h"
#include "engine/prove/report/rule_text.h"
#include "engine/prove/rows/independence.h"
#include "engine/prove/verify/verifier.h"
#include "engine/rewrite/instrument/instrument.h"
#include "engine/rewrite/ragged/packing.h"
#include "engine/runtime/session.h"
#include "hwy/targets.h"
#include "ops/onnx/lanes.h"
#include "ops/registry.h"
#include "solver/printer.h"
#include "solver/z3_backend.h"
#include "tests/backends/samples.h"
#include "tests/differential/fenced_device.h"

namespace shapeproof {
namespace {

constexpr size_t kMaxOutputBytes = size_t{1} << 22;
constexpr absl::Duration kSolverTime = absl::Milliseconds(500);

template <typename... Fields>
void Say(const char* kind, const Fields&... fields) {
  std::cout << kind;
  ((std::cout << '\t' << fields), ...);
  std::cout << '\n';
}

std::string OneLine(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\n", " "}, {"\t", " "}});
}

std::istringstream NextLine() {
  std::string line;
  std::getline(std::cin, line);
  return std::istringstream(line);
}

void SayAttribute(const std::string& name, const Attribute& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) Say("int", name, *number);
  if (const auto* number = std::get_if<float>(&value)) Say("float", name, *number);
  if (const auto* text = std::get_if<std::string>(&value)) Say("string", name, *text);
  if (const auto* list = std::get_if<Ints>(&value)) Say("ints", name, absl::StrJoin(*list, " "));
  if (const auto* list = std::get_if<std::vector<float>>(&value)) {
    Say("floats", name, absl::StrJoin(*list, " "));
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
    Say("strings", name, absl::StrJoin(*list, " "));
  }
  if (const auto* stored = std::get_if<StoredTensor>(&value)) {
    const Tensor tensor = stored->load().value();
    Say("stored", name, static_cast<int>(tensor.dtype),
        absl::BytesToHexString({tensor.as<char>(), tensor.bytes()}));
  }
}

absl::Status SayOperators() {
  for (const std::string& name : Registry::BuiltIn().Names()) {
    SP_ASSIGN_OR_RETURN(const std::string text, OperatorText(name));
    Say("rule", name, OneLine(text));
    const auto flows = [](const auto& version) {
      const Rule& rule = *version.second;
      return rule.flow().is_stated || rule.is_elementwise() || rule.is_view() || rule.moves_data();
    };
    if (std::ranges::any_of(Registry::BuiltIn().Versions(name), flows)) Say("flows", name);
  }
  for (const Sample& sample : AllSamples()) {
    Say("sample", sample.domain, sample.op, sample.outputs);
    for (const auto& [variable, dtype] : sample.usual) {
      Say("usual", variable, static_cast<int>(dtype));
    }
    for (const SampleInput& input : sample.inputs) {
      Say("input", input.variable == 0 ? '-' : input.variable, absl::StrJoin(input.shape, " "),
          absl::StrJoin(input.values, " "));
    }
    for (const auto& [name, variable] : sample.dtype_attributes) Say("dtype", name, variable);
    for (const auto& [name, value] : sample.attributes) SayAttribute(name, value);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedTensor>> ReadTensors(std::istringstream& request) {
  size_t count = 0;
  request >> count;
  std::vector<NamedTensor> tensors(count);
  for (auto& [name, tensor] : tensors) {
    std::istringstream words = NextLine();
    std::string kind;
    int dtype = 0;
    std::streamsize bytes = 0;
    words >> kind >> name >> dtype >> bytes;
    Shape shape;
    for (int64_t dim = 0; words >> dim;) shape.push_back(dim);
    SP_ASSIGN_OR_RETURN(tensor, Tensor::Allocate(DTypeFromNumber(dtype), shape));
    std::cin.read(tensor.as<char>(), bytes);
  }
  return tensors;
}

DLTensor ViewOf(Tensor& tensor) {
  DLDataType type = {0, static_cast<uint8_t>(BitWidth(tensor.dtype)), 1};
  while (DTypeOf(type) != tensor.dtype) ++type.code;
  const int rank = static_cast<int>(tensor.shape.size());
  return {tensor.data.get(), {kDLCPU, 0}, rank, type, tensor.shape.data(), nullptr, 0};
}

// A new Z3 context costs more than most small models, so one serves many. Each still has
// kSolverTime or more, since the context is dropped once half of its budget may be spent.
absl::StatusOr<Analysis> VerifyWithKeptSolver(const Graph& graph, const VerifyOptions& options) {
  static std::optional<Z3Backend> z3;
  static absl::Duration spent;
  if (!z3 || spent > kSolverTime) {
    z3.emplace(2 * kSolverTime);
    spent = absl::ZeroDuration();
  }
  const absl::Time start = absl::Now();
  absl::StatusOr<Analysis> analysis = Verify(graph, options, *z3);
  spent += absl::Now() - start;
  return analysis;
}

// The sessions share one analysis, which is most of the cost of a small model.
class Subject {
 public:
  absl::Status Check(std::istringstream& words) {
    size_t size = 0, flags = 0;
    words >> size >> flags;
    std::string bytes(size, '\0');
    std::cin.read(bytes.data(), static_cast<std::streamsize>(size));
    for (; flags > 0; --flags) {
      std::string flag, text;
      NextLine() >> flag >> text;
      (flag == "dim" ? options_.domain.dims : options_.domain.values).push_back(text);
    }
    SP_ASSIGN_OR_RETURN(read_, ReadOnnxBytes(bytes, "model.onnx"));
    static const KernelEvaluator evaluator(OpenCpuDevice(1).value());
    read_.graph.evaluator = &evaluator;
    SP_ASSIGN_OR_RETURN(analysis_, VerifyWithKeptSolver(read_.graph, options_));
    Say("verdict", VerdictName(analysis_.verdict), analysis_.contract.exact);
    for (const Cond& condition : analysis_.contract.conditions) {
      Say("requires", ToString(condition));
    }
    for (const Finding& finding : analysis_.findings) {
      Say("finding", OutcomeName(finding.outcome), finding.node, finding.constraint,
          OneLine(finding.message));
      if (!finding.counterexample) continue;
      Say("counterexample");
      for (const auto& [name, value] : finding.counterexample->dims) {
        Say("dim", name, ToString(value));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Run(std::istringstream& words) {
    std::string way;
    words >> way;
    SP_ASSIGN_OR_RETURN(const std::vector<NamedTensor> inputs, ReadTensors(words));
    hwy::DisableTargets(0);
    const int64_t targets = hwy::SupportedTargets();
    if (way == "narrow") hwy::DisableTargets(targets & -targets);  // The lowest bit is the best.
    std::unique_ptr<Session>& session = sessions_[way];
    if (session == nullptr) {
      SP_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenCpuDevice(1));
      if (way != "default") device = Fenced(std::move(device));
      if (packed_ == nullptr) {
        SP_ASSIGN_OR_RETURN(packed_, PackRagged(read_.graph, analysis_, options_));
      }
      // The default run leans on the brief proof that a user's session makes.
      if (way == "default" && packed_ == nullptr) {
        SP_ASSIGN_OR_RETURN(brief_, VerifyForSession(read_.graph, options_));
      }
      const Analysis& proof = packed_ ? packed_->analysis : way == "default" ? brief_ : analysis_;
      SP_ASSIGN_OR_RETURN(
          session, Session::Create(packed_ ? packed_->graph : read_.graph, proof, std::move(device),
                                   {way == "all" ? Checks::kAll : Checks::kUnproven}));
    }
    SP_ASSIGN_OR_RETURN(const RunResult result, session->Run(inputs));
    for (const auto& [name, tensor] : result.outputs) {
      if (tensor.bytes() > kMaxOutputBytes) return absl::ResourceExhaustedError("a large output");
      Say("tensor", name, static_cast<int>(tensor.dtype), tensor.bytes(),
          absl::StrJoin(tensor.shape, " "));
      std::cout.write(tensor.as<char>(), static_cast<std::streamsize>(tensor.bytes()));
    }
    return absl::OkStatus();
  }

  absl::Status Evaluate(std::istringstream& words) {
    SP_RETURN_IF_ERROR(Check(words));
    std::istringstream request("all 0");
    return analysis_.verdict == Verdict::kInvalid ? absl::OkStatus() : Run(request);
  }

  absl::Status Guard(std::istringstream& words) {
    SP_ASSIGN_OR_RETURN(std::vector<NamedTensor> inputs, ReadTensors(words));
    if (!contract_) {
      SP_ASSIGN_OR_RETURN(const ContractFile file, MakeContract(read_.graph, options_));
      contract_ = guard::Contract::Parse(ToJson(file));
    }
    std::vector<DLTensor> views(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) views[i] = ViewOf(inputs[i].tensor);
    const guard::Result result = contract_->Check(views);
    const bool is_sure = result.status() == SHAPEPROOF_OK && contract_->unchecked().empty();
    Say(!result ? "refuses" : is_sure ? "admits" : "unsure", OneLine(result.text()));
    return absl::OkStatus();
  }

  absl::Status SayRows(std::istringstream& words) const {
    std::string dim;
    words >> dim;
    Z3Backend z3(kSolverTime);
    SP_ASSIGN_OR_RETURN(const Independence rows, ProveIndependent(read_.graph, analysis_, dim, z3));
    if (rows.fault) Say("fault", static_cast<int>(rows.fault->kind), OneLine(rows.fault->why));
    for (const RowAxis& output : rows.outputs) Say("axis", output.axis, output.is_concatenation);
    return absl::OkStatus();
  }

  absl::Status SayGuardedModel() {
    SP_ASSIGN_OR_RETURN(const Instrumented guarded,
                        Instrument(read_, "model.onnx", options_, OnFailure::kRaise));
    Say("model", guarded.unguarded.size(), guarded.bytes.size());
    std::cout << guarded.bytes;
    return absl::OkStatus();
  }

 private:
  VerifyOptions options_ = {.solver_time = kSolverTime};
  OnnxGraph read_;
  Analysis analysis_;
  Analysis brief_;
  std::unique_ptr<const PackedGraph> packed_;
  std::map<std::string, std::unique_ptr<Session>> sessions_;
  std::optional<guard::Contract> contract_;
};

absl::Status Misstate(std::istringstream& words) {
  std::string op;
  words >> op;
  const Term x = Input(0, "X");
  for (const auto& [opset, rule] : Registry::BuiltIn().Versions(op)) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): only a test may change a rule.
    const_cast<Rule*>(rule)->Flows({x, Output(0, "Y")}, onnx::AllLanes(x));
  }
  return absl::OkStatus();
}

absl::Status Answer(std::istringstream& words, std::optional<Subject>& subject) {
  std::string request;
  words >> request;
  if (request == "check") return subject.emplace().Check(words);
  if (request == "evaluate") return Subject().Evaluate(words);
  if (request == "operators") return SayOperators();
  if (request == "misstate") return Misstate(words);
  if (!subject) return absl::UnimplementedError("no model has been checked");
  if (request == "rows") return subject->SayRows(words);
  if (request == "instrument") return subject->SayGuardedModel();
  return request == "run" ? subject->Run(words) : subject->Guard(words);
}

void Serve() {
  std::optional<Subject> subject;
  for (std::istringstream words = NextLine(); std::cin; words = NextLine()) {
    const absl::Status status = Answer(words, subject);
    if (!status.ok()) {
      Say("error", absl::StatusCodeToString(status.code()), OneLine(std::string(status.message())));
    }
    std::cout << "end\n" << std::flush;
  }
}

}  // namespace
}  // namespace shapeproof

int main() {
  std::ios::sync_with_stdio(false);
  shapeproof::Serve();
}
