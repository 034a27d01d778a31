#pragma once

// A visitor answers two questions about a node with the same code: can XNNPACK run it, and as which XNNGraph nodes.

#include <cstdint>
#include <optional>
#include <string>

#include "graph/queries.h"
#include "visitors/piece.h"

namespace xg::visitors {

enum class Mode : uint8_t {
  kFastest,         // What XNNPACK does slowly, or wrongly at extreme values, is left to our kernels.
  kFullyDelegated,  // It is delegated all the same, with a caveat.
  kExecuTorch,      // And the XNNGraph is for ExecuTorch's reader.
};

struct Visit {
  std::optional<Piece> piece;
  std::string refusal;  // Why there is no piece.
};

// Computes `node`, absorbing the nodes before it that nothing else reads, where XNNPACK can do them in one go.
Visit visit(graph::Graph& graph, const graph::Users& users, graph::Value node, Mode mode);

// A piece that gives a value again, since one XNNGraph value cannot be two arguments.
Visit visit_copy(graph::Graph& graph, graph::Value value, Mode mode);

// False for a constant that is a large repetition or widening of a smaller one, or a huge one made from next to
// nothing, such as the indices of a long signal: that is computed at run time.
bool is_worth_storing(graph::Value constant);

}  // namespace xg::visitors
