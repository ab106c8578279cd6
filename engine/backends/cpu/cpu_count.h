#pragma once

#include <optional>
#include <string>

namespace shapeproof {

inline constexpr int kMaxThreads = 1024;

// The CPUs in the calling thread's affinity mask.
int AffinityCpus();

// The CPUs' worth of time that this process's control groups allow, rounded up, if they set a
// limit. It reads versions 1 and 2. `root` stands in front of every path.
std::optional<int> CgroupCpus(const std::string& root = "");

}  // namespace shapeproof
