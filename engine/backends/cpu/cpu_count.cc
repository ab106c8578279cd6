#include "engine/backends/cpu/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace shapeproof {
namespace {

using Words = std::vector<std::string>;

bool HasCpuController(const std::string& list) {
  const Words names = absl::StrSplit(list, ',');
  return std::ranges::count(names, "cpu") > 0;
}

// A group with no limit has "max" or -1 for its quota.
std::optional<int> LimitOf(const std::string& folder, bool unified) {
  int64_t quota = 0;
  int64_t period = 0;
  if (unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT_MAX));
}

// From lines of the form "ID:CONTROLLERS:PATH". Version 2 lists no controllers.
std::optional<std::string> OwnGroup(const std::string& root, bool unified) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && (unified ? fields[1].empty() : HasCpuController(fields[1]))) {
      return fields[2];
    }
  }
  return std::nullopt;
}

// mountinfo writes a space as \040.
std::string Unescaped(const std::string& path) {
  std::string unescaped;
  return absl::CUnescape(path, &unescaped) ? unescaped : path;
}

// A container may see only its own part of the tree. Empty if the group is not under that part.
std::string Below(const std::string& mounted, const std::string& group) {
  if (mounted == "/") return group;
  return group.starts_with(mounted + "/") ? group.substr(mounted.size()) : "";
}

}  // namespace

int AffinityCpus() {
  // The kernel refuses a mask that is smaller than its own, which may have 8,192 CPUs.
  std::vector<cpu_set_t> mask(8);
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

std::optional<int> CgroupCpus(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  // "ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS... - TYPE SOURCE SUPER_OPTIONS"
  for (std::string line; std::getline(mounts, line);) {
    const Words fields = absl::StrSplit(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4) continue;
    const bool unified = dash[1] == "cgroup2";
    if (!unified && !(dash[1] == "cgroup" && HasCpuController(dash[3]))) continue;
    const std::optional<std::string> group = OwnGroup(root, unified);
    if (!group) continue;
    const std::string top = root + Unescaped(fields[4]);
    // The limit of each group above ours holds too.
    for (std::string path = Below(Unescaped(fields[3]), *group);;) {
      if (const std::optional<int> limit = LimitOf(top + path, unified)) {
        tightest = std::min(tightest.value_or(INT_MAX), *limit);
      }
      const size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.resize(slash);
    }
  }
  return tightest;
}

}  // namespace shapeproof
