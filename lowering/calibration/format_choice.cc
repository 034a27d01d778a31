#include "lowering/calibration/format_choice.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/table.h"
#include "lowering/stages.h"
#include "passes/quantizer/layers.h"

namespace xg::lowering {
namespace {

using graph::Value;
using passes::WeightFormat;

// A weight's step up from one format to the next.
struct Upgrade {
  Value weight;
  WeightFormat to;
  int64_t bytes;
  double gain_per_byte = 0;
};

// Starts from the smallest model, and spends bytes where they take away the most error: first from 4 bits to 8, and
// only if that is not enough from 8 to 16.
class FormatChooser {
 public:
  FormatChooser(graph::Graph& graph, const Roots& saved, const Recipe& recipe, const CallSource& calls,
                bool has_distribution, const LowerOptions& options)
      : graph_(graph),
        float_model_(graph),
        saved_(saved),
        recipe_(recipe),
        plan_(*recipe.weights->plan),
        calls_(calls),
        outputs_(float_outputs(graph.outputs)),
        has_distribution_(has_distribution),
        options_(options) {
    recipe_.weights->progress = {};
    GraphRunner exact(graph, outputs_);
    exact.run_all(calls, graph.inputs, "running the float model", options.progress, [&](size_t) {
      for (size_t i = 0; i < outputs_.size(); ++i) wanted_.emplace_back(exact.result(i).begin(), exact.result(i).end());
    });
  }

  void choose() {
    if (options_.most_kl > 0 || options_.least_sqnr > 0) {
      take_fewest_that_suffice();
    } else {
      take_all_that_fit();
    }
    if (options_.most_mb == 0) return;
    if (const int64_t bytes = file_bytes(); bytes > most_bytes()) {
      fail(Code::kInvalidArgument,
           "the model cannot keep to those limits: ", taken_.empty() ? "the smallest file" : "a file that close",
           " has ", format_fixed(std::ceil(static_cast<double>(bytes) / 1e4) / 100, 2), " MB, and ",
           text_of(measure()));
    }
  }

 private:
  int64_t most_bytes() const { return static_cast<int64_t>(options_.most_mb * 1e6); }

  static std::string text_of(const Distance& distance) {
    return cat(distance.kl ? cat("a KL divergence of ", format_fixed(*distance.kl, 6), " and ") : "", "an SQNR of ",
               format_fixed(distance.sqnr_db, 1), " dB");
  }

  void take(std::vector<Upgrade> upgrades) {
    taken_ = std::move(upgrades);
    plan_.formats.clear();
    for (const Upgrade& upgrade : taken_) plan_.formats[upgrade.weight] = upgrade.to;
  }

  int64_t file_bytes() {
    const Excursion excursion(graph_, saved_);
    recipe_.apply(graph_);
    passes::Tally tally;
    passes::run_passes(passes::finishing_passes(), graph_, tally);
    return static_cast<int64_t>(write_and_open(graph_).file_bytes);
  }

  Distance compare(GraphRunner& runner, const CallSource& calls) const {
    DistanceMeter meter(outputs_, has_distribution_);
    runner.run_all(calls, float_model_.inputs, "", {}, [&](size_t call) {
      for (size_t i = 0; i < outputs_.size(); ++i) meter.add(i, wanted_[call * outputs_.size() + i], runner.result(i));
    });
    return meter.result();
  }

  Distance measure() {
    GraphRunner runner = recipe_.runner(graph_, float_model_);
    return compare(runner, calls_);
  }

  bool suffices(const Distance& distance) const {
    return (options_.most_kl == 0 || distance.kl.value_or(HUGE_VAL) <= options_.most_kl) &&
           (options_.least_sqnr == 0 || distance.sqnr_db >= options_.least_sqnr);
  }

  // Those from the format `from`, in the order of the layers.
  std::vector<Upgrade> upgrades_from(WeightFormat from) const {
    std::vector<Upgrade> upgrades;
    for (const passes::Layer& layer : passes::find_layers(graph_, *recipe_.weights)) {
      if (layer.weight == nullptr || layer.format != from ||
          std::ranges::count(upgrades, layer.weight, &Upgrade::weight) > 0)
        continue;
      passes::Layer wider = layer;
      wider.format = static_cast<WeightFormat>(static_cast<int>(from) + 1);
      upgrades.push_back({layer.weight, wider.format, wider.bytes() - layer.bytes()});
    }
    return upgrades;
  }

  // The best first. A weight's effect is that of quantizing it alone, on the first few calls.
  std::vector<Upgrade> ranked(std::vector<Upgrade> upgrades) {
    if (upgrades.size() < 2) return upgrades;
    graph::Values weights;
    for (const Upgrade& upgrade : upgrades) weights.push_back(upgrade.weight);
    GraphRunner runner = [&] {
      const Excursion excursion(graph_, float_model_);
      passes::quantize_on_demand(graph_, weights, *recipe_.weights);
      return GraphRunner(graph_, float_outputs(graph_.outputs));
    }();
    CallSource few = calls_;
    few.count = std::min(calls_.count, calls_.calls_per_text > 0 ? calls_.calls_per_text : 4);
    for (int64_t index = 0; index < std::ssize(upgrades); ++index) {
      few.read = [&](size_t which, const std::vector<graph::Port>& inputs) {
        Call call = calls_.read(which, inputs);
        call.push_back(graph::Tensor::from_integers(DType::kI64, {}, {&index, 1}));
        return call;
      };
      const Distance effect = compare(runner, few);
      const double error = effect.kl && options_.least_sqnr == 0 ? *effect.kl : std::pow(10, -effect.sqnr_db / 10);
      upgrades[index].gain_per_byte = error / static_cast<double>(std::max<int64_t>(upgrades[index].bytes, 1));
      if (options_.progress) options_.progress("measuring each layer's effect", index + 1, upgrades.size());
    }
    std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::gain_per_byte);
    return upgrades;
  }

  // With the first `count` of `more`.
  static std::vector<Upgrade> joined(std::vector<Upgrade> base, std::span<const Upgrade> more, size_t count) {
    base.insert(base.end(), more.begin(), more.begin() + static_cast<ptrdiff_t>(count));
    return base;
  }

  void take_fewest_that_suffice() {
    if (suffices(measure())) return;
    for (const WeightFormat from : {WeightFormat::kInt4, WeightFormat::kInt8}) {
      const std::vector<Upgrade> base = taken_;
      std::vector<Upgrade> upgrades = upgrades_from(from);
      take(joined(base, upgrades, upgrades.size()));
      if (!suffices(measure())) continue;
      take(base);
      upgrades = ranked(upgrades);
      size_t too_few = 0;
      size_t enough = upgrades.size();
      while (too_few + 1 < enough) {
        const size_t count = (too_few + enough) / 2;
        if (options_.progress)
          options_.progress("trying formats", upgrades.size() - (enough - too_few), upgrades.size());
        take(joined(base, upgrades, count));
        (suffices(measure()) ? enough : too_few) = count;
      }
      return take(joined(base, upgrades, enough));
    }
    fail(Code::kInvalidArgument, "the model cannot keep to that limit: with 16 bits throughout it has ",
         text_of(measure()));
  }

  void take_all_that_fit() {
    int64_t room = most_bytes() - file_bytes();
    for (const WeightFormat from : {WeightFormat::kInt4, WeightFormat::kInt8}) {
      std::vector<Upgrade> upgrades = upgrades_from(from);
      int64_t all = 0;
      for (const Upgrade& upgrade : upgrades) all += upgrade.bytes;
      const bool all_fit = all <= room;
      std::erase_if(upgrades, [&](const Upgrade& upgrade) { return upgrade.bytes > room; });
      std::vector<Upgrade> chosen = taken_;
      for (const Upgrade& upgrade : all_fit ? upgrades : ranked(upgrades)) {
        if (upgrade.bytes > room) continue;
        room -= upgrade.bytes;
        chosen.push_back(upgrade);
      }
      take(chosen);
      if (!all_fit) break;
    }
    // A format also changes the size of the program a little.
    for (int64_t excess = 0; !taken_.empty() && (excess = file_bytes() - most_bytes()) > 0;) {
      size_t kept = taken_.size();
      while (kept > 0 && excess > 0) excess -= taken_[--kept].bytes;
      take(joined({}, taken_, kept));
    }
  }

  graph::Graph& graph_;
  Roots float_model_;
  const Roots& saved_;
  Recipe recipe_;
  passes::WeightPlan& plan_;
  const CallSource& calls_;
  graph::Values outputs_;
  bool has_distribution_;
  const LowerOptions& options_;
  std::vector<std::vector<float>> wanted_;  // By call, and then by output.
  std::vector<Upgrade> taken_;
};

}  // namespace

void choose_formats(graph::Graph& graph, const Roots& saved, const Recipe& recipe, const CallSource& calls,
                    bool has_distribution, const LowerOptions& options) {
  FormatChooser(graph, saved, recipe, calls, has_distribution, options).choose();
}

}  // namespace xg::lowering
