#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "engine/backends/cpu/cpu_count.h"
#include "engine/backends/cpu/thread_pool.h"
#include "engine/backends/cpu/workers.h"

namespace shapeproof {
namespace {

TEST(WorkersTest, EveryTaskRunsOnce) {
  const std::shared_ptr<Workers> workers = Workers::Start(3).value();
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> runs(round % 23);
    ASSERT_TRUE(workers->TryRun(std::ssize(runs), [&](int64_t task) { ++runs[task]; }));
    ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
  }
}

TEST(WorkersTest, SleepersWakeAndANestedCallIsDeclined) {
  const std::shared_ptr<Workers> workers = Workers::Start(3).value();
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::atomic<int> started = 0;
    // No task ends until three threads have one each.
    ASSERT_TRUE(workers->TryRun(3, [&](int64_t /*task*/) {
      EXPECT_FALSE(workers->TryRun(1, [](int64_t /*task*/) {}));
      for (++started; started < 3;) std::this_thread::yield();
    }));
  }
}

TEST(CpuCountTest, ThePoolObeysTheAffinityMask) {
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(ThreadPool::Create(0).value().threads(), 1);
  });
}

class CgroupTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }

  const std::string root = testing::TempDir() + "cgroup_test_" + std::to_string(getpid());
};

TEST_F(CgroupTest, Version2TakesTheTightestGroupAbove) {
  EXPECT_EQ(CgroupCpus(root), std::nullopt);
  Write("/proc/self/cgroup", "0::/pods/one\n");
  Write("/proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\nbroken line\n"
        "30 22 0:26 / /my\\040groups rw,nosuid shared:4 - cgroup2 cgroup2 rw\n");
  Write("/my groups/pods/one/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupCpus(root), std::nullopt);
  Write("/my groups/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(CgroupCpus(root), 3);
  Write("/my groups/pods/one/cpu.max", "20000 100000\n");
  EXPECT_EQ(CgroupCpus(root), 1);
}

TEST_F(CgroupTest, Version1InAContainerThatSeesOnlyItsOwnGroup) {
  Write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/box/one\n0::/\n");
  Write("/proc/self/mountinfo",
        "31 22 0:27 / /groups/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 /box/one /groups/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  Write("/groups/cpu/cpu.cfs_period_us", "100000\n");
  Write("/groups/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupCpus(root), std::nullopt);
  Write("/groups/cpu/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(CgroupCpus(root), 4);
}

}  // namespace
}  // namespace shapeproof
