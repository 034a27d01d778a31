#include "schema/program/features.h"

#include <algorithm>
#include <set>

#include "schema/program/map_ops.h"

namespace xg::schema {
namespace {

struct Feature {
  std::string_view name;
  bool (*is_needed)(const fb::ProgramT& program, const fb::WorkUnion& work);  // Asked for each step.
};

template <auto field>
bool attention_sets(const fb::ProgramT&, const fb::WorkUnion& work) {
  return work.AsAttention() != nullptr && work.AsAttention()->*field != fb::AttentionT().*field;
}

template <fb::Work... kinds>
bool is_step(const fb::ProgramT&, const fb::WorkUnion& work) {
  return ((work.type == kinds) || ...);
}

constexpr std::string_view kRandom = "random";

// A new MapOp names its own, in map_ops.h.
constexpr Feature kFeatures[] = {
    {"float64-product", is_step<fb::Work::DoubleProduct>},
    {"methods", [](const auto& program, const auto&) { return program.methods.size() > 1; }},
    {"narrow-cache", attention_sets<&fb::AttentionT::is_narrow>},
    {"replacing-mask", attention_sets<&fb::AttentionT::mask_replaces>},
    {"sinks", attention_sets<&fb::AttentionT::sinks>},
    {"soft-cap", attention_sets<&fb::AttentionT::soft_cap>},
    {"resample", is_step<fb::Work::Resample>},
    {"recurrent", is_step<fb::Work::Recurrent>},
    {"fourier", is_step<fb::Work::Fourier>},
    {"measure", is_step<fb::Work::Measure>},
    {"control-flow", is_step<fb::Work::Branch, fb::Work::Loop>},
    {"custom-operators", is_step<fb::Work::Custom>},
};

}  // namespace

std::vector<std::string> features_of(const fb::ProgramT& program) {
  std::set<std::string_view> names;
  std::vector<const fb::MethodT*> methods;
  for (const auto* list : {&program.methods, &program.bodies}) {
    for (const auto& method : *list) methods.push_back(method.get());
  }
  for (const fb::MethodT* method : methods) {
    for (const auto& buffer : method->buffers) names.insert(buffer->is_seed ? kRandom : "");
    for (const auto& step : method->steps) {
      for (const Feature& feature : kFeatures) {
        if (feature.is_needed(program, step->work)) names.insert(feature.name);
      }
      if (const fb::MapT* map = step->work.AsMap()) {
        for (const fb::MapInstruction& instruction : map->code) names.insert(about(instruction.op()).feature);
      }
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::vector<std::string_view> known_features() {
  std::vector<std::string_view> names{kRandom};
  for (const Feature& row : kFeatures) names.push_back(row.name);
  for (const MapOpInfo& row : kMapOps) {
    if (!row.feature.empty()) names.push_back(row.feature);
  }
  return names;
}

bool is_known_feature(std::string_view name) { return std::ranges::count(known_features(), name) > 0; }

}  // namespace xg::schema
