#include "engine/contract/guard/c_api.h"

#include <functional>
#include <new>

#include "base/status_macros.h"
#include "base/text.h"
#include "engine/contract/file/fingerprint.h"
#include "engine/contract/guard/input_check.h"
#include "engine/formats/errors.h"
#include "engine/formats/model_file.h"
#include "engine/formats/onnx/metadata.h"

struct shapeproof_contract {
  shapeproof::LoadedContract loaded;
};

struct shapeproof_report {
  std::string text;
  std::vector<shapeproof::BrokenCondition> broken = {};
  std::vector<shapeproof_violation> violations = {};  // These point into `broken`.
};

namespace shapeproof {
namespace {

static_assert(SHAPEPROOF_MAX_RANK == kMaxRank);

using Loaded = absl::StatusOr<LoadedContract>;

// Turns an error into a report, and lets no exception out.
template <typename Call>
shapeproof_status Reporting(shapeproof_report** report, const Call& call) try {
  if (report != nullptr) *report = nullptr;
  const absl::StatusOr<shapeproof_status> status = call();
  if (status.ok()) return *status;
  if (report != nullptr) {
    *report = new shapeproof_report{Printable(std::string(status.status().message()))};
  }
  return SHAPEPROOF_ERROR;
} catch (const std::bad_alloc&) {
  return SHAPEPROOF_ERROR;
}

shapeproof_report* ReportOf(std::vector<BrokenCondition> all) {
  auto report = std::make_unique<shapeproof_report>();
  report->broken = std::move(all);
  for (const BrokenCondition& one : report->broken) {
    report->text += (report->text.empty() ? "" : "\n") + one.message;
    report->violations.push_back({one.condition.c_str(), one.input.c_str(), one.position.data(),
                                  one.position.size(), one.actual.c_str(), one.message.c_str(),
                                  one.part, one.constraint.c_str(), one.node.c_str()});
  }
  return report.release();
}

// Checks the shapes, and then does `more`.
template <typename More>
shapeproof_status Check(const shapeproof_contract* contract, const DLTensor* inputs, size_t count,
                        DeviceReader* device, shapeproof_report** report, const More& more) {
  return Reporting(report, [&]() -> absl::StatusOr<shapeproof_status> {
    if (contract == nullptr) return Malformed("the contract is null");
    if (inputs == nullptr && count > 0) return Malformed("the inputs are null");
    InputCheck check(contract->loaded, {inputs, count}, device);
    SP_RETURN_IF_ERROR(check.CheckShapes());
    SP_RETURN_IF_ERROR(more(check));
    if (check.broken().empty()) return check.covered() ? SHAPEPROOF_OK : SHAPEPROOF_UNCOVERED;
    if (report != nullptr) *report = ReportOf(std::move(check.broken()));
    return SHAPEPROOF_REFUSED;
  });
}

shapeproof_contract* Make(shapeproof_report** report, const std::function<Loaded()>& load) {
  shapeproof_contract* contract = nullptr;
  Reporting(report, [&]() -> absl::StatusOr<shapeproof_status> {
    SP_ASSIGN_OR_RETURN(LoadedContract loaded, load());
    contract = new shapeproof_contract{std::move(loaded)};
    return SHAPEPROOF_OK;
  });
  return contract;
}

// Calls `use` on a path that is not null. The message of an error starts with the path.
template <typename Result>
Result WithPath(const char* path, const std::function<Result(const std::string&)>& use) {
  if (path == nullptr) return Malformed("the path is null");
  return Within(path, use(path));
}

Loaded ContractInFile(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(path));
  return LoadedContract::Parse(text);
}

absl::Status MatchModel(const LoadedContract& contract, const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto model, ModelFile::Outline(path));
  return MatchFingerprint(contract.file.fingerprint, *model, ExternalData(path));
}

Loaded StoredContract(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto model, ModelFile::Outline(path));
  SP_ASSIGN_OR_RETURN(const MetadataSplit split, SplitMetadata(model->bytes(), kContractKey));
  if (!split.value) {
    return Malformed("the model holds no contract; 'shapeproof contract --embed' stores one");
  }
  SP_ASSIGN_OR_RETURN(LoadedContract contract, LoadedContract::Parse(*split.value));
  SP_RETURN_IF_ERROR(MatchFingerprint(contract.file.fingerprint, *model, ExternalData(path)));
  return contract;
}

// Null past the end.
template <typename T>
const T* Item(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

const ContractFile::Output* OutputOf(const shapeproof_contract* contract, size_t index) {
  return contract != nullptr ? Item(contract->loaded.file.outputs, index) : nullptr;
}

}  // namespace

shapeproof_status CheckInputs(const shapeproof_contract* contract, const DLTensor* inputs,
                              size_t count, DeviceReader* device, shapeproof_report** report) {
  return Check(contract, inputs, count, device, report,
               [](InputCheck& check) { return check.CheckContents(); });
}

// With C linkage, these are the functions that the public header declares.
extern "C" {

shapeproof_contract* shapeproof_contract_load(const char* path, shapeproof_report** report) {
  return Make(report, [&] { return WithPath<Loaded>(path, ContractInFile); });
}

shapeproof_contract* shapeproof_contract_parse(const char* json, size_t size,
                                               shapeproof_report** report) {
  return Make(report, [&] { return LoadedContract::Parse({json, json != nullptr ? size : 0}); });
}

shapeproof_contract* shapeproof_contract_load_from_model(const char* path,
                                                         shapeproof_report** report) {
  return Make(report, [&] { return WithPath<Loaded>(path, StoredContract); });
}

void shapeproof_contract_free(shapeproof_contract* contract) { delete contract; }

shapeproof_status shapeproof_contract_match_model(const shapeproof_contract* contract,
                                                  const char* path, shapeproof_report** report) {
  return Reporting(report, [&]() -> absl::StatusOr<shapeproof_status> {
    if (contract == nullptr) return Malformed("the contract is null");
    SP_RETURN_IF_ERROR(WithPath<absl::Status>(
        path, [&](const std::string& model) { return MatchModel(contract->loaded, model); }));
    return SHAPEPROOF_OK;
  });
}

const char* shapeproof_input_name(const shapeproof_contract* contract, size_t index) {
  const auto* input = contract != nullptr ? Item(contract->loaded.file.inputs, index) : nullptr;
  return input != nullptr ? input->name.c_str() : nullptr;
}

const char* shapeproof_output_name(const shapeproof_contract* contract, size_t index) {
  const ContractFile::Output* output = OutputOf(contract, index);
  return output != nullptr ? output->name.c_str() : nullptr;
}

const char* shapeproof_unchecked(const shapeproof_contract* contract, size_t index) {
  const auto* text = contract != nullptr ? Item(contract->loaded.unchecked, index) : nullptr;
  return text != nullptr ? text->c_str() : nullptr;
}

shapeproof_status shapeproof_check(const shapeproof_contract* contract, const DLTensor* inputs,
                                   size_t count, shapeproof_report** report) {
  return CheckInputs(contract, inputs, count, nullptr, report);
}

shapeproof_status shapeproof_check_shapes(const shapeproof_contract* contract,
                                          const DLTensor* inputs, size_t count,
                                          shapeproof_report** report) {
  return Check(contract, inputs, count, nullptr, report,
               [](InputCheck& /*check*/) { return absl::OkStatus(); });
}

int shapeproof_output_rank(const shapeproof_contract* contract, size_t output) {
  const ContractFile::Output* found = OutputOf(contract, output);
  return found != nullptr && found->shape ? static_cast<int>(found->shape->size()) : -1;
}

shapeproof_status shapeproof_output_shape(const shapeproof_contract* contract,
                                          const DLTensor* inputs, size_t count, size_t output,
                                          int64_t* shape, shapeproof_report** report) {
  return Check(contract, inputs, count, nullptr, report,
               [&](InputCheck& check) { return check.WriteOutputShape(output, shape); });
}

const char* shapeproof_report_text(const shapeproof_report* report) {
  return report != nullptr ? report->text.c_str() : "";
}

const shapeproof_violation* shapeproof_report_violation(const shapeproof_report* report,
                                                        size_t index) {
  return report != nullptr ? Item(report->violations, index) : nullptr;
}

void shapeproof_report_free(shapeproof_report* report) { delete report; }

}  // extern "C"
}  // namespace shapeproof
