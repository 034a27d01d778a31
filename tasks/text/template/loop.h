#pragma once

#include <functional>
#include <utility>

#include "tasks/text/template/value.h"

namespace xg::text::jinja {

// The state of a `for`. An item meets the loop's condition only once it is needed, since the body may change the
// answer.
class Loop {
 public:
  Loop(Items candidates, std::function<bool(const Value&)> keeps)
      : candidates_(std::move(candidates)), keeps_(std::move(keeps)) {}

  bool advance() { return has(turns_) && ++turns_; }
  Value item() const { return items_[turns_ - 1]; }

  // `loop.name`.
  Value attribute(const Text& name) {
    const int64_t turn = turns_;
    if (spells(name, "index") || spells(name, "index0")) return turn - spells(name, "index0");
    if (spells(name, "first")) return turn == 1;
    if (spells(name, "last")) return !has(turns_);
    if (spells(name, "previtem")) return turn > 1 ? items_[turns_ - 2] : Value();
    if (spells(name, "nextitem")) return has(turns_) ? items_[turns_] : Value();
    if (spells(name, "depth") || spells(name, "depth0")) return int64_t{spells(name, "depth")};
    if (spells(name, "length")) return length();
    if (spells(name, "revindex") || spells(name, "revindex0")) return length() - turn + spells(name, "revindex");
    if (!spells(name, "cycle")) return {};
    const auto cycle = [turn](const Arguments& arguments) {
      if (arguments.unnamed.empty()) fault("loop.cycle() has no arguments");
      return arguments.unnamed[(turn - 1) % arguments.unnamed.size()];
    };
    return {cycle, Value()};
  }

 private:
  bool has(size_t index) {
    while (items_.size() <= index && tried_ < candidates_.size()) {
      const Value& candidate = candidates_[tried_++];
      if (keeps_(candidate)) items_.push_back(candidate);
    }
    return index < items_.size();
  }
  int64_t length() {
    has(SIZE_MAX);
    return static_cast<int64_t>(items_.size());
  }

  Items candidates_, items_;
  std::function<bool(const Value&)> keeps_;
  size_t tried_ = 0;
  uint32_t turns_ = 0;
};

}  // namespace xg::text::jinja
