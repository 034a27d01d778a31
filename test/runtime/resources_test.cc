#include <filesystem>
#include <map>
#include <random>

#include "runtime/cpu_count.h"
#include "runtime/memory_plan.h"
#include "test/runtime/harness.h"

namespace xg::test {
namespace {

TEST(MemoryPlan, LiveBlocksNeverOverlap) {
  constexpr uint32_t kSeed = 3;
  SCOPED_TRACE(testing::Message() << "seed " << kSeed);
  std::minstd_rand random(kSeed);
  runtime::MemoryPlan plan;
  std::map<uint64_t, uint64_t> live;
  for (int i = 0; i < 20000; ++i) {
    // Grows and shrinks in waves, which leaves more holes than the plan keeps.
    if (!live.empty() && random() % 10 < (i / 2500 % 2 == 0 ? 1U : 8U)) {
      const auto block = std::next(live.begin(), static_cast<int64_t>(random() % live.size()));
      plan.free(block->first, block->second);
      live.erase(block);
      continue;
    }
    const uint64_t size = 1 + random() % 1000;
    const auto [block, is_new] = live.emplace(plan.place(size), size);
    ASSERT_TRUE(is_new && block->first % 64 == 0);
    ASSERT_LE(block->first + size, std::next(block) == live.end() ? plan.size() : std::next(block)->first);
    ASSERT_TRUE(block == live.begin() || std::prev(block)->first + std::prev(block)->second <= block->first);
  }
}

TEST(MemoryPlan, JoinsHolesAndGrowsTheLast) {
  runtime::MemoryPlan plan;
  for (int i = 0; i < 3; ++i) plan.place(64);
  for (const uint64_t offset : {0, 128, 64}) plan.free(offset, 64);
  EXPECT_EQ(plan.place(256), 0U);
  EXPECT_EQ(plan.size(), 256U);
}

class CpuCount : public testing::Test {
 protected:
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_.path() + path).parent_path());
    root_.write(path, std::as_bytes(std::span(text)));
  }
  void describe(const std::string& file, const std::vector<std::string>& texts) const {
    for (size_t i = 0; i < texts.size(); ++i) write(cat("/sys/devices/system/cpu/cpu", i, "/", file), texts[i]);
  }
  size_t count(const std::vector<int>& affinity = {0, 1, 2, 3, 4, 5}) const {
    return runtime::count_usable_cores(affinity, root_.path());
  }

  TemporaryFolder root_;
};

TEST_F(CpuCount, LeavesOutLittleCoresUnlessThereAreNoOthers) {
  EXPECT_EQ(count(), 6U);
  describe("cpu_capacity", {"280", "280", "280", "855", "855", "1024"});
  EXPECT_EQ(count(), 3U);
  EXPECT_EQ(count({0, 1}), 2U);
}

TEST_F(CpuCount, CountsSiblingsOnceAndNoEfficiencyCores) {
  describe("topology/thread_siblings_list", {"0-1", "0-1", "2-3", "2-3", "4", "5"});
  EXPECT_EQ(count(), 4U);
  write("/sys/devices/cpu_atom/cpus", "4-5\n");
  EXPECT_EQ(count(), 2U);
}

TEST_F(CpuCount, RespectsTheTightestCgroup) {
  write("/proc/self/cgroup", "0::/pod/app\n");
  write("/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(count(), 6U);
  write("/sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
  EXPECT_EQ(count(), 3U);
  write("/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/old\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(count(), 1U);
}

}  // namespace
}  // namespace xg::test
