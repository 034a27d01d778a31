#include "graph/compose/windows.h"

#include <algorithm>

#include "base/error.h"
#include "graph/compose/movement.h"

namespace xg::graph::compose {

Window plane_of(const WindowAxes& axes) {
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
    x = b.make(Unfold{first + i, axes[i].size, axes[i].stride, axes[i].dilation}, {x});
  }
  return x;
}

int64_t overhanging_padding(const WindowAxis& axis, const Size& size) {
  const int64_t most = std::min(axis.after + axis.stride, axis.span()) - 1;
  const Size unused = modulo(size + axis.before + most - axis.span(), axis.stride);
  return std::max(unused.is_static() ? most - unused.value() : most, axis.after);
}

}  // namespace xg::graph::compose
