#pragma once

// The one judge of an XNNGraph, for the writer and the loader alike. XNNPACK checks almost nothing.

#include <functional>
#include <optional>
#include <string_view>

#include "base/status.h"
#include "schema/xnn/checked_graph.h"
#include "schema/xnn/payload.h"

namespace xg::xnn {

// The container's constant of a given named_key, if it has one.
using NamedConstants = std::function<std::optional<Constant>(std::string_view key)>;

// Checks ids, order, datatypes, attributes, constant sizes, and the count and values of scales. Shapes are checked by
// infer_shapes(). Fails with kInvalidModel, or with kUnsupported for a sound graph that XNNPACK cannot run or would get
// wrong. Dead nodes are left out of the result, which points into the payload and the constants.
Result<CheckedGraph> validate(const Payload& payload, const NamedConstants& named = {});

}  // namespace xg::xnn
