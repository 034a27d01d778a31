#pragma once

// The numbers among a generator's options, by name: for generation configs, the command and the bindings.

#include <xnngraph/text.h>

#include <string_view>

namespace xg::text {

struct SettingRow {
  std::string_view name;
  xnng_setting xnng_generate_options::* member;
  double lowest;
  double highest;
  bool is_whole;
  const char* help;
};

inline constexpr SettingRow kSettings[] = {
    {"max_tokens", &xnng_generate_options::max_tokens, 0, 0x1p53, true, "The most new tokens (default: what fits)"},
    {"temperature", &xnng_generate_options::temperature, 0, 1e6, false, "0 always takes the likeliest token"},
    {"top_k", &xnng_generate_options::top_k, 0, 0x1p53, true, "Choose among the N likeliest tokens; 0 for all"},
    {"top_p", &xnng_generate_options::top_p, 0, 1, false, "Choose among the likeliest that make up this share"},
    {"min_p", &xnng_generate_options::min_p, 0, 1, false, "Leave out tokens below this share of the likeliest"},
    {"repetition_penalty", &xnng_generate_options::repetition_penalty, 1e-6, 1e6, false,
     "Above 1, discourages earlier tokens"},
    {"seed", &xnng_generate_options::seed, 0, 0x1p53 - 1, true, "Makes the answer repeatable (default: random)"},
};

}  // namespace xg::text
