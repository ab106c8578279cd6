#include "engine/cli/commands.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/shell.h"

namespace shapeproof::cli {

CommandResult WithModel(const Arguments& arguments, const std::string& path,
                        decltype(api::Model::Load)& load, const Work& work) {
  api::Domain domain = arguments.domain;
  api::TosaTarget target = arguments.tosa;
  std::string file = arguments.domain_file;
  if (file.empty() && !arguments.no_domain_file) file = api::DomainFileBeside(path);
  if (!file.empty()) api::AddDomainFile(file, domain, target);
  try {
    const api::Model model = load(path, target);
    CommandResult result = work(model, domain);
    if (!file.empty()) result.remarks.push_back("with the flags in " + file);
    if (const std::vector<std::string> stored = ToFlags(model.domain()); !stored.empty()) {
      result.remarks.push_back(absl::StrCat(path, " itself assumes ", ShellLine(stored)));
    }
    return result;
  } catch (api::Error& error) {
    // Assigned in place, so that it keeps its class, which decides the exit code.
    if (!file.empty() && absl::StrContains(error.what(), "--")) {
      error = api::Error(absl::StrCat(error.what(), " (with the flags in ", file, ")"));
    }
    throw;
  }
}

}  // namespace shapeproof::cli
