#include "tools/inspect/summary_json.h"

#include <flatbuffers/minireflect.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "schema/program/program_generated.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::tools {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
  return json.dump(/*indent=*/2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

template <typename Items, typename Convert>
Json list(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json upper_bound(int64_t max) { return max == INT64_MAX ? Json() : Json(max); }

Json port_json(const runtime::PortInfo& port) {
  using Axis = runtime::AxisInfo;
  Json json = {
      {"name", port.name},
      {"dtype", name_of(port.dtype)},
      {"shape",
       list(port.axes, [](const Axis& axis) { return axis.min == axis.max ? Json(axis.min) : Json(axis.text); })},
      {"min_shape", list(port.axes, [](const Axis& axis) { return axis.min; })},
      {"max_shape", list(port.axes, [](const Axis& axis) { return upper_bound(axis.max); })}};
  if (!port.role.empty()) json["role"] = port.role;
  if (port.quantization) {
    json["scale"] = port.quantization->scale;
    json["zero_point"] = port.quantization->zero_point;
  }
  return json;
}

Json origin_json(const OriginSummary& origin) {
  return {{"node", origin.node}, {"target", origin.target}, {"module", origin.module}, {"source", origin.source}};
}

const char* kind_of(const StepSummary& step) { return step.is_delegate ? "delegate" : "kernel"; }

Json step_json(const StepSummary& step) {
  Json json = {{"kind", kind_of(step)}, {"ops", step.ops}};
  if (!step.is_delegate) {
    json["functions"] = step.functions;
    json["reason"] = step.reason;
  }
  json["origins"] = list(step.origins, origin_json);
  return json;
}

Json symbol_json(const SymbolSummary& symbol) {
  return {{"name", symbol.name}, {"min", symbol.min}, {"max", upper_bound(symbol.max)}, {"example", symbol.example}};
}

Json state_json(const StateSummary& state) {
  return {{"name", state.name}, {"dtype", name_of(state.dtype)}, {"bytes", state.bytes}};
}

Json profiled_step_json(size_t index, const StepSummary& step, const Profile& profile, double total_seconds) {
  const runtime::StepProfile& cost = profile.steps[index];
  const auto ratio = [](double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; };
  return {{"step", index},
          {"kind", kind_of(step)},
          {"ops", step.ops},
          {"module", step.place_text()},
          {"fast_path", cost.fast_path},
          {"ms", cost.seconds * 1e3},
          {"share", ratio(cost.seconds, total_seconds)},
          {"gop_s", ratio(cost.operations / 1e9, cost.seconds)},
          {"gb_s", ratio(cost.bytes / 1e9, cost.seconds)},
          {"of_limit", ratio(profile.least_seconds[index], cost.seconds)}};
}

// Builds JSON from a FlatBuffer's reflection tables. FlatBuffers' own printer does not escape as JSON requires.
class FlatBufferJson : public flatbuffers::IterationVisitor {
 public:
  Json result;

  void StartSequence() override { open_.push_back(&put(Json::object())); }
  void EndSequence() override { open_.pop_back(); }
  void StartVector() override { open_.push_back(&put(Json::array())); }
  void EndVector() override { open_.pop_back(); }
  void Field(size_t, size_t, flatbuffers::ElementaryType, bool, const flatbuffers::TypeTable*, const char* name,
             const uint8_t*) override {
    field_ = name;
  }

  void UType(uint8_t value, const char* name) override { put_enum(value, name); }
  void UChar(uint8_t value, const char* name) override { put_enum(value, name); }
  void Short(int16_t value, const char* name) override { put_enum(value, name); }
  void UShort(uint16_t value, const char* name) override { put_enum(value, name); }
  void Int(int32_t value, const char* name) override { put_enum(value, name); }
  void UInt(uint32_t value, const char* name) override { put_enum(value, name); }
  void ULong(uint64_t value) override { put(value); }
  void Float(float value) override { put(std::isfinite(value) ? Json(value) : Json(cat(value))); }
  void String(const flatbuffers::String* text) override { put(text->str()); }

 private:
  Json& put(Json value) {
    if (open_.empty()) return result = std::move(value);
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value)) : parent[field_] = std::move(value);
  }

  void put_enum(int64_t value, const char* name) { put(name != nullptr ? Json(name) : Json(value)); }

  std::vector<Json*> open_;
  std::string field_;
};

}  // namespace

std::string summary_json(const ModelSummary& summary) {
  return dump({{"method", summary.method},
               {"methods", summary.methods},
               {"blobs", summary.blob_bytes},
               {"inputs", list(summary.inputs, port_json)},
               {"outputs", list(summary.outputs, port_json)},
               {"symbols", list(summary.symbols, symbol_json)},
               {"guards", summary.guards},
               {"state", list(summary.state, state_json)},
               {"weight_bytes", summary.weight_bytes},
               {"arena_bytes", summary.arena_bytes},
               {"steps", list(summary.steps, step_json)}});
}

std::string xnn_graph_json(const runtime::Model& model, size_t step, size_t method) {
  const auto& steps = *model.methods()[method].table().steps();
  if (step >= steps.size()) fail(Code::kInvalidArgument, "there is no step ", step, ": the model has ", steps.size());
  if (steps[step]->work_as_Delegate() == nullptr) {
    fail(Code::kInvalidArgument, "step ", step, " is a kernel step, so it has no XNNGraph");
  }
  FlatBufferJson visitor;
  flatbuffers::IterateObject(reinterpret_cast<const uint8_t*>(delegate_graph(model, *steps[step]).source),
                             xnn::XNNGraph::MiniReflectTypeTable(), &visitor);
  return dump(visitor.result);
}

std::string bench_json(const BenchResult& result) {
  Json json = {{"threads", result.threads}, {"simd_target", result.simd_target},
               {"load_ms", result.load_ms}, {"first_ms", result.first_ms},
               {"min_ms", result.min_ms},   {"median_ms", result.median_ms},
               {"runs", result.runs},       {"rss_mb", result.rss_mb}};
  if (result.prefill_tok_s) json["prefill_tok_s"] = *result.prefill_tok_s;
  if (result.decode_tok_s) json["decode_tok_s"] = *result.decode_tok_s;
  for (const Profile& profile : result.profiles) {
    Json& steps = json["profile"][profile.phase] = Json::array();
    const double total = profile.seconds();
    for (size_t i = 0; i < profile.steps.size(); ++i) {
      steps.push_back(profiled_step_json(i, result.steps[i], profile, total));
    }
  }
  return dump(json);
}

std::string chrome_trace(const BenchResult& result) {
  Json events = Json::array();
  int track = 0;
  for (const Profile& profile : result.profiles) {
    ++track;
    events.push_back(
        {{"name", "thread_name"}, {"ph", "M"}, {"pid", 1}, {"tid", track}, {"args", {{"name", profile.phase}}}});
    const double total = profile.seconds();
    for (size_t i = 0; i < profile.steps.size(); ++i) {
      const runtime::StepProfile& cost = profile.steps[i];
      events.push_back({{"name", result.steps[i].ops_text()},
                        {"cat", kind_of(result.steps[i])},
                        {"ph", "X"},
                        {"pid", 1},
                        {"tid", track},
                        {"ts", cost.start_seconds * 1e6},
                        {"dur", cost.seconds * 1e6},
                        {"args", profiled_step_json(i, result.steps[i], profile, total)}});
    }
  }
  return dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

}  // namespace xg::tools
