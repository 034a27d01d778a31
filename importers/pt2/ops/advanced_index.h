#pragma once

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// x[i, :, j], with tensors for indices, as one index along one axis of a rearranged x.
struct AdvancedIndex {
  Axes order;  // Permutes x so that the indexed axes are adjacent.
  int axis;    // The first of them, after that. The index's own axes take their place in the result.
  int count;
  Value index;  // Into those axes, merged.

  // `given` has one for each leading axis, or a mask for several, and null for an axis that is kept whole.
  static AdvancedIndex plan(Call& c, const Shape& shape, const Values& given);

  Value rearrange(const Builder& b, Value x) const;
  Value restore(const Builder& b, Value rearranged, const Shape& shape) const;
};

Values index_list(const Arg& indices);
bool is_mask(Value index);

// gather and scatter let their index be smaller than the data on the other axes. This is the part that it covers.
Alias part_under(Alias data, int axis, Value index);

}  // namespace xg::importers::pt2
