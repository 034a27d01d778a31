#pragma once

// A model's options by name, for the command and the bindings. It needs nothing but the C API's header.

#include <xnngraph/xnngraph.h>

#include <array>
#include <string>
#include <string_view>

namespace xg::runtime {

// It has one of the two members.
struct NamedOption {
  std::string_view name;
  bool xnng_model_options::* flag;
  const char* xnng_model_options::* path;
  const char* help;
};

inline constexpr NamedOption kModelOptions[] = {
    {"cache", nullptr, &xnng_model_options::cache_folder, "Keep packed weights here, so that the next load is quick"},
    {"xnnpack_only", &xnng_model_options::xnnpack_only, nullptr,
     "Run delegates on XNNPACK even where a fast path is faster"},
};

struct NamedOptions {
  struct Value {
    bool is_on = false;
    std::string text;
  };

  // An empty text is the default, and any other turns a flag on. False if there is no such option.
  bool set(std::string_view name, std::string_view text) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (kModelOptions[i].name != name) continue;
      values[i] = {!text.empty(), std::string(text)};
      return true;
    }
    return false;
  }

  // It points into this object.
  xnng_model_options plain() const {
    xnng_model_options options = XNNG_MODEL_OPTIONS_INIT;
    for (size_t i = 0; i < values.size(); ++i) {
      if (kModelOptions[i].flag != nullptr) options.*kModelOptions[i].flag = values[i].is_on;
      if (kModelOptions[i].path != nullptr) options.*kModelOptions[i].path = values[i].text.c_str();
    }
    return options;
  }

  std::array<Value, std::size(kModelOptions)> values;  // By row.
};

}  // namespace xg::runtime
