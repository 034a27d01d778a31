#include "base/os/cores.h"

#include <cpuinfo.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/os/system.h"
#include "base/text.h"

namespace xg {
namespace {

// Empty if the file cannot be read.
std::string read_text(const std::string& path) {
  const int descriptor = os::open_to_read(path);
  if (descriptor < 0) return {};
  std::string text(4096, '\0');
  const int64_t count = os::read_at(descriptor, 0, std::as_writable_bytes(std::span(text)));
  text.resize(static_cast<size_t>(std::max<int64_t>(count, 0)));
  os::close_file(descriptor);
  return text;
}

int64_t read_number(const std::string& path) { return std::strtoll(read_text(path).c_str(), nullptr, 10); }

// Whether a list such as "0-3,8" holds the processor.
bool lists(const std::string& list, int processor) {
  for (const char* at = list.c_str(); *at >= '0' && *at <= '9';) {
    char* end = nullptr;
    const int64_t first = std::strtoll(at, &end, 10);
    const int64_t last = *end == '-' ? std::strtoll(end + 1, &end, 10) : first;
    if (first <= processor && processor <= last) return true;
    at = *end == ',' ? end + 1 : end;
  }
  return false;
}

// The cores that phones pair with bigger ones. A job is no faster for their help.
constexpr cpuinfo_uarch kLittleCores[] = {
    cpuinfo_uarch_cortex_a7,  cpuinfo_uarch_cortex_a35,  cpuinfo_uarch_cortex_a53, cpuinfo_uarch_cortex_a55r0,
    cpuinfo_uarch_cortex_a55, cpuinfo_uarch_cortex_a510, cpuinfo_uarch_cortex_a520};

size_t count_performance_cores(std::span<const Processor> processors, const std::string& root) {
  // cpuinfo takes all the cores of an Intel CPU to be of one kind.
  const std::string efficient = read_text(root + "/sys/devices/cpu_atom/cpus");
  std::vector<uint32_t> big;
  std::vector<uint32_t> little;
  for (const Processor& processor : processors) {
    const bool is_little = std::count(std::begin(kLittleCores), std::end(kLittleCores), processor.uarch) > 0 ||
                           lists(efficient, processor.number);
    (is_little ? little : big).push_back(processor.core);
  }
  std::vector<uint32_t>& cores = big.empty() ? little : big;
  std::sort(cores.begin(), cores.end());
  return static_cast<size_t>(std::unique(cores.begin(), cores.end()) - cores.begin());
}

// The processors' worth of time that one cgroup allows.
int64_t quota_of(const std::string& folder) {
  const std::string unified = read_text(folder + "/cpu.max");
  char* rest = nullptr;
  const int64_t quota =
      unified.empty() ? read_number(folder + "/cpu.cfs_quota_us") : std::strtoll(unified.c_str(), &rest, 10);
  if (quota <= 0) return INT64_MAX;
  const int64_t period = unified.empty() ? read_number(folder + "/cpu.cfs_period_us") : std::strtoll(rest, nullptr, 10);
  // Rounded down: spinning workers use up their whole share, and are then all stopped.
  return period > 0 ? quota / period : INT64_MAX;
}

// The tightest quota of the process's cgroups and their ancestors.
int64_t cgroup_quota(const std::string& root) {
  const std::string lines = read_text(root + "/proc/self/cgroup");
  int64_t quota = INT64_MAX;
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    // "0::/path", or "4:cpu,cpuacct:/path" in the first version.
    const size_t first = lines.find(':', start);
    const size_t second = first < end ? lines.find(':', first + 1) : end;
    if (second >= end) continue;
    const std::string controllers = lines.substr(first + 1, second - first - 1);
    if (!controllers.empty() && cat(",", controllers, ",").find(",cpu,") == std::string::npos) continue;
    std::string path = lines.substr(second + 1, end - second - 1);
    for (size_t slash = path.size(); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      quota = std::min(quota, quota_of(cat(root, "/sys/fs/cgroup", controllers.empty() ? "" : "/cpu", path)));
    }
  }
  return quota;
}

}  // namespace

size_t count_usable_cores(std::span<const Processor> processors, const std::string& root) {
  const auto cores = static_cast<int64_t>(count_performance_cores(processors, root));
  return static_cast<size_t>(std::max<int64_t>(std::min(cores, cgroup_quota(root)), 1));
}

}  // namespace xg
