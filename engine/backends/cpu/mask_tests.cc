#include "engine/backends/cpu/mask_tests.h"

#include <algorithm>

namespace shapeproof {

MaskTests::MaskTests(const KernelCall& call, size_t position) {
  const auto tests = call.params.find(fused::InputParam("tests", position));
  if (tests != call.params.end()) tests_ = tests->second;
}

MaskRuns MaskTests::RunsOf(int64_t query, int64_t begin, int64_t end) const {
  if (tests_.empty()) return {{query, begin, end}};
  MaskRuns runs;
  for (; begin < end; begin = runs.back().end) {
    MaskRun& run = runs.emplace_back(MaskRun{0, begin, end});
    for (size_t i = 0; i < tests_.size(); i += 3) {
      const int64_t slope = tests_[i];
      const int64_t margin = slope * begin + tests_[i + 1] * query + tests_[i + 2];
      if (margin >= 0) run.row |= int64_t{1} << i / 3;
      if (margin >= 0 && slope < 0) run.end = std::min(run.end, begin + margin + 1);
      if (margin < 0 && slope > 0) run.end = std::min(run.end, begin - margin);
    }
  }
  return runs;
}

}  // namespace shapeproof
