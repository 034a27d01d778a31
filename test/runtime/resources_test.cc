#include <cpuinfo.h>

#include <filesystem>
#include <map>
#include <random>

#include "base/os/cores.h"
#include "base/os/paths.h"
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
    std::filesystem::create_directories(path_of(root_.path() + path).parent_path());
    root_.write(path, std::as_bytes(std::span(text)));
  }
  size_t count() const { return count_usable_cores(processors_, root_.path()); }

  TemporaryFolder root_;
  std::vector<Processor> processors_ = {{0, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 5}};
};

TEST_F(CpuCount, LeavesOutLittleCoresUnlessThereAreNoOthers) {
  // A Pixel 6.
  processors_.clear();
  for (uint32_t i = 0; i < 8; ++i) {
    const cpuinfo_uarch uarch = i < 4   ? cpuinfo_uarch_cortex_a55
                                : i < 6 ? cpuinfo_uarch_cortex_a76
                                        : cpuinfo_uarch_cortex_x1;
    processors_.push_back({static_cast<int>(i), i, uarch});
  }
  EXPECT_EQ(count(), 4U);
  processors_.resize(3);
  EXPECT_EQ(count(), 3U);
}

TEST_F(CpuCount, CountsSiblingsOnceAndNoEfficiencyCores) {
  processors_[1].core = 0;
  processors_[3].core = 2;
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
