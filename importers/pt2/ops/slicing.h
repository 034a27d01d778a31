#pragma once

// Views that both the view family and the operators that write into views build on.

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// Each reads the call's arguments, as aten.slice, aten.select, aten.diagonal and aten.as_strided name them.
Alias slice_view(Call& c, Alias x);
Alias select_view(Call& c, Alias x);
Alias diagonal_view(Call& c, Alias x, int first_default = 0, int second_default = 1);
Alias strided_view(Call& c, Alias x);

// `length` elements from `start`, which may be negative and may depend on data.
Alias narrow_view(Call& c, Alias x, int axis, const Arg& start, const Size& length);

}  // namespace xg::importers::pt2
