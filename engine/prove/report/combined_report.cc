#include "engine/prove/report/combined_report.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace shapeproof {

std::string CombinedText(const std::vector<ModelReport>& models) {
  std::string text, summary;
  for (const auto& [path, report, verdict] : models) {
    const std::string error = Printable(std::string(report.status().message()));
    absl::StrAppend(&text, "==> ", Printable(path), " <==\n",
                    report.value_or(absl::StrCat("error: ", error, "\n")), "\n");
    absl::StrAppendFormat(&summary, "%-8s %s\n", verdict, Printable(path));
  }
  return text + summary;
}

}  // namespace shapeproof
