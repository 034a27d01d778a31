#include <algorithm>
#include <map>
#include <numeric>

#include "base/table.h"
#include "base/text.h"
#include "tools/bench/bench.h"

namespace xg::tools {
namespace {

constexpr size_t kSlowestSteps = 25;

struct Cost {
  size_t steps = 0;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
  double least_seconds = 0;

  void add(const Profile& profile, size_t index) {
    const runtime::StepProfile& step = profile.steps[index];
    least_seconds += profile.least_seconds[index];
    ++steps;
    seconds += step.seconds;
    operations += step.operations;
    bytes += step.bytes;
  }
};

// Each row is `first`, the cost, and then `last`.
TableRow cost_row(std::string first, const Cost& cost, double total_seconds, const TableRow& last) {
  const auto rate = [&](double amount) {
    return amount > 0 && cost.seconds > 0 ? format_fixed(amount / cost.seconds / 1e9, 1) : "";
  };
  TableRow row = {std::move(first),
                  format_fixed(cost.seconds * 1e3, 3),
                  format_fixed(total_seconds > 0 ? 100 * cost.seconds / total_seconds : 0, 1) + '%',
                  rate(cost.operations),
                  rate(cost.bytes),
                  cost.seconds > 0 ? format_fixed(100 * cost.least_seconds / cost.seconds, 0) + '%' : ""};
  row.insert(row.end(), last.begin(), last.end());
  return row;
}

std::string work_text(const StepSummary& step, const runtime::StepProfile& profile) {
  return profile.fast_path.empty() ? step.ops_text() : cat(step.ops_text(), " (", profile.fast_path, ")");
}

std::string costs_by_work(const Profile& profile, const std::vector<StepSummary>& steps) {
  std::map<std::string, Cost> by_work;
  for (size_t i = 0; i < profile.steps.size(); ++i) by_work[work_text(steps[i], profile.steps[i])].add(profile, i);
  std::vector<std::pair<std::string, Cost>> costs(by_work.begin(), by_work.end());
  std::ranges::stable_sort(costs, [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  std::vector<TableRow> rows = {{"steps", "ms", "share", "Gop/s", "GB/s", "of limit", "work"}};
  const double total = profile.seconds();
  for (const auto& [work, cost] : costs) rows.push_back(cost_row(cat(cost.steps), cost, total, {work}));
  return format_table("rrrrrrl", std::move(rows));
}

std::string slowest_steps(const Profile& profile, const std::vector<StepSummary>& steps) {
  std::vector<size_t> order(profile.steps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order,
                           [&](size_t a, size_t b) { return profile.steps[a].seconds > profile.steps[b].seconds; });
  order.resize(std::min(order.size(), kSlowestSteps));
  std::vector<TableRow> rows = {{"step", "ms", "share", "Gop/s", "GB/s", "of limit", "work", "module"}};
  for (const size_t i : order) {
    Cost cost;
    cost.add(profile, i);
    rows.push_back(
        cost_row(cat(i), cost, profile.seconds(), {work_text(steps[i], profile.steps[i]), steps[i].place_text()}));
  }
  return format_table("rrrrrrll", std::move(rows));
}

}  // namespace

std::string bench_text(const BenchResult& result) {
  std::vector<TableRow> rows = {{"load", format_fixed(result.load_ms, 3), "ms"},
                                {"first call", format_fixed(result.first_ms, 3), "ms"},
                                {"fastest", format_fixed(result.min_ms, 3), "ms"},
                                {"median", format_fixed(result.median_ms, 3), cat("ms, of ", result.runs, " calls")}};
  if (result.prefill_tok_s) rows.push_back({"prefill", format_fixed(*result.prefill_tok_s, 1), "tokens/s"});
  if (result.decode_tok_s) rows.push_back({"decode", format_fixed(*result.decode_tok_s, 1), "tokens/s"});
  rows.push_back({"memory", format_fixed(result.rss_mb, 1), "MiB"});
  std::string text = cat("On ", result.threads, result.threads == 1 ? " thread" : " threads", ", with kernels for ",
                         result.simd_target, ":\n", format_table("lrl", std::move(rows)));
  if (!result.profiles.empty()) {
    text += cat("\nThis machine's limits: ", format_fixed(result.limits[0] / 1e9, 0), " Gop/s in float32, ",
                format_fixed(result.limits[1] / 1e9, 0), " Gop/s in int8, and ",
                format_fixed(result.limits[2] / 1e9, 0), " GB/s for weights of this size.\n");
  }
  for (const Profile& profile : result.profiles) {
    text += cat("\nProfile of one ", profile.phase, ", by kind of work:\n", costs_by_work(profile, result.steps),
                "\nIts slowest steps:\n", slowest_steps(profile, result.steps));
  }
  return text;
}

}  // namespace xg::tools
