#include "importers/pt2/ops/windows.h"

#include "graph/compose/windows.h"

namespace xg::importers::pt2 {

WindowAxes read_window(Call& c, const std::vector<int64_t>& sizes, bool tiles) {
  const int count = static_cast<int>(sizes.size());
  const Arg padding = c["padding"];
  const std::string_view named = padding.datum().kind == Datum::Kind::kText ? padding.text() : "";
  const std::vector<int64_t> strides = tiles && c["stride"].items().empty() ? sizes : c["stride"].per_axis(count, 1);
  const std::vector<int64_t> dilations = c["dilation"].per_axis(count, 1);
  const std::vector<int64_t> amounts = named.empty() ? padding.per_axis(count, 0) : std::vector<int64_t>(count);
  WindowAxes axes;
  for (int i = 0; i < count; ++i) {
    XG_REQUIRE(sizes[i] > 0 && strides[i] > 0 && dilations[i] > 0,
               "a window's size, stride and dilation must be positive");
    WindowAxis& axis = axes.emplace_back(WindowAxis{sizes[i], strides[i], dilations[i], amounts[i], amounts[i]});
    if (named != "same") continue;
    axis.before = (axis.span() - 1) / 2;
    axis.after = axis.span() / 2;
  }
  return axes;
}

}  // namespace xg::importers::pt2
