#include "runtime/fast_paths/fast_path.h"

namespace xg::runtime {

std::unique_ptr<FastPath> match_fast_path(const xnn::XNNGraph& /*graph*/) { return nullptr; }

}  // namespace xg::runtime
