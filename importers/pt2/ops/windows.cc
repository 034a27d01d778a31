#include "importers/pt2/ops/windows.h"

#include "importers/pt2/ops/compose.h"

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

graph::Window plane_of(const WindowAxes& axes) {
  const WindowAxis h = axes.size() > 1 ? axes[axes.size() - 2] : WindowAxis();
  const WindowAxis w = axes.back();
  return {{h.size, w.size}, {h.stride, w.stride}, {h.dilation, w.dilation}, {h.before, w.before}, {h.after, w.after}};
}

Value with_batch(const Builder& b, Value x, int spatial_rank) {
  XG_REQUIRE(x->rank() == spatial_rank + 1 || x->rank() == spatial_rank + 2, "its input has rank ", x->rank());
  return b.with_rank(x, spatial_rank + 2);
}

Value batched_like(const Builder& b, Value result, Value input) {
  return result->rank() > input->rank() ? b.squeeze(result, {0}) : result;
}

Value unfold_windows(const Builder& b, Value x, const WindowAxes& axes, Value fill) {
  const int first = x->rank() - static_cast<int>(axes.size());
  Shape before(x->rank(), 0);
  Shape after(x->rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before.at(first + i) = axes[i].before;
    after.at(first + i) = axes[i].after;
  }
  x = pad_or_cut(b, x, before, after, fill);
  for (int i = 0; i < std::ssize(axes); ++i) {
    x = b.make(graph::Unfold{first + i, axes[i].size, axes[i].stride, axes[i].dilation}, {x});
  }
  return x;
}

}  // namespace xg::importers::pt2
