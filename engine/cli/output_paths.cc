#include "engine/cli/output_paths.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <vector>

#include "engine/api/domain_file.h"
#include "engine/cli/smt_folder.h"
#include "engine/formats/errors.h"
#include "engine/formats/feeds.h"
#include "engine/formats/model_file.h"
#include "engine/formats/onnx/external_data.h"
#include "engine/formats/output_file.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTheModel = "the model";

struct UsedPath {
  std::string role;
  std::string path;
};

// None for a model that cannot be read. The command says why.
std::set<std::string> DataFilesOf(const std::string& model) {
  std::set<std::string> paths;
  const absl::StatusOr<std::shared_ptr<const ModelFile>> file = ModelFile::Outline(model);
  if (!file.ok()) return paths;
  const absl::StatusOr<std::vector<OnnxTensorHeader>> tensors = ExternalTensors((*file)->bytes());
  if (!tensors.ok()) return paths;
  for (const OnnxTensorHeader& tensor : *tensors) {
    paths.insert(fs::path(model).parent_path() / tensor.location());
  }
  return paths;
}

std::vector<UsedPath> FilesRead(const Arguments& arguments) {
  std::vector<UsedPath> files = {{"the domain file", arguments.domain_file}};
  for (const std::string& model :
       arguments.models.empty() ? std::vector{arguments.model} : arguments.models) {
    files.push_back({kTheModel, model});
    files.push_back({"the domain file", DomainFileBeside(model)});
    for (const std::string& data : DataFilesOf(model)) files.push_back({"the external data", data});
  }
  for (const std::string& feed : FeedFiles(arguments.inputs)) files.push_back({"the input", feed});
  return files;
}

// Every byte of the model stays, so nothing is lost. But the file behind a link may be shared, as a
// blob of a Hugging Face cache is.
bool EmbedsInPlace(const UsedPath& output, const UsedPath& read) {
  std::error_code ignored;
  return output.role == "--embed" && read.role == kTheModel &&
         !fs::is_symlink(output.path, ignored) && !fs::is_symlink(read.path, ignored);
}

bool Replaces(const UsedPath& output, const std::string& path) {
  if (path.empty()) return false;
  return IsSameFile(output.path, path) ||
         (output.role == "--emit-smt" && IsScriptOfSmtFolder(output.path, path));
}

}  // namespace

absl::Status CheckOutputPaths(const Arguments& arguments) {
  std::vector<UsedPath> outputs = {{"--emit-smt", arguments.emit_smt},
                                   {"--output", arguments.output},
                                   {"--counterexample", arguments.counterexample},
                                   {"--embed", arguments.embed}};
  std::erase_if(outputs, [](const UsedPath& output) { return output.path.empty(); });
  for (auto first = outputs.begin(); first != outputs.end(); ++first) {
    for (auto second = first + 1; second != outputs.end(); ++second) {
      if (IsStream(second->path) || !Replaces(*first, second->path)) continue;
      return Malformed(first->role, " and ", second->role, " would both write ", second->path,
                       "; give each a path of its own");
    }
  }
  // A new file replaces nothing, and then the models need not be read twice.
  std::error_code ignored;
  std::erase_if(outputs, [&](const UsedPath& output) { return !fs::exists(output.path, ignored); });
  if (outputs.empty()) return absl::OkStatus();
  for (const UsedPath& read : FilesRead(arguments)) {
    for (const UsedPath& output : outputs) {
      if (!Replaces(output, read.path) || EmbedsInPlace(output, read)) continue;
      return Malformed(output.role, " ", output.path, " would overwrite ", read.role, " ",
                       read.path, "; give another path");
    }
  }
  return absl::OkStatus();
}

}  // namespace shapeproof
