// What Highway's dispatch needs beside its headers. Linking libhwy instead would clash with the
// older one, of the same soname, that a host program may have loaded.

#include "base/simd_targets.h"

#include <atomic>

#include "hwy/targets.h"

namespace hwy {
namespace {

std::atomic<int64_t> disabled = 0;

int64_t TargetsOfCpu() {
#if HWY_ARCH_X86
  __builtin_cpu_init();
  // F16C comes with FMA. These also ask whether the system saves the wider registers.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw");
  if (avx2) return avx512 ? HWY_AVX3 | HWY_AVX2 : HWY_AVX2;
#endif
  return 0;
}

}  // namespace

int64_t SupportedTargets() { return (TargetsOfCpu() & ~disabled) | HWY_STATIC_TARGET; }

void DisableTargets(int64_t disabled_targets) {
  disabled = disabled_targets;
  GetChosenTarget().DeInit();
}

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

}  // namespace hwy
