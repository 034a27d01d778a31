#pragma once

#include <xnnpack.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/delegate/delegate.h"
#include "runtime/delegate/weights_provider.h"

namespace xg::runtime {

template <auto kDelete>
struct XnnDeleter {
  void operator()(auto* handle) const { kDelete(handle); }
};

using Workspace = std::unique_ptr<xnn_workspace, XnnDeleter<xnn_release_workspace>>;

// Also initializes XNNPACK.
Result<Workspace> make_workspace();

// What the runtimes of one session share.
struct XnnContext {
  xnn_workspace_t workspace = nullptr;
  pthreadpool_t pool = nullptr;
};

// The XNNPACK runtime of one unit. Apart from weights and qdint8 values, all that it reads and writes is external.
class XnnRuntime {
 public:
  // `shapes`, by value, may be empty for nodes with packed weights. `weights` is null for others.
  static Result<std::unique_ptr<XnnRuntime>> create(const Delegate& delegate, std::span<const xnn::Node> nodes,
                                                    std::span<const xnn::Shape> shapes,
                                                    std::unique_ptr<WeightsProvider> weights, XnnContext context);

  XnnRuntime(const xnn::CheckedGraph& graph, const xnn::Node& node) : graph_(graph), node_(node) {}

  const WeightsProvider& weights() const { return *weights_; }

  // False if these shapes need a new runtime: some operators keep state from earlier shapes, and then go wrong.
  bool can_take(std::span<const xnn::Shape> shapes) const;
  // The shapes come from infer_shapes(). After a failure the runtime must be destroyed.
  Status reshape(std::span<const xnn::Shape> shapes);
  // Follows reshape(), and any change of the addresses, which are by value.
  Status setup(std::span<std::byte* const> addresses);
  Status invoke();

 private:
  friend class SubgraphBuilder;

  struct Argument {
    uint32_t value = 0;
    bool written = false;
    bool shape_is_known = true;  // XNNPACK works out the same shape as we do.
    xnn::Shape shape;            // At the last reshape.
  };

  bool has(std::span<const xnn::Shape> shapes) const;

  const xnn::CheckedGraph& graph_;
  const xnn::Node& node_;  // The last of the unit.
  std::unique_ptr<WeightsProvider> weights_;
  Workspace own_workspace_;
  std::unique_ptr<xnn_runtime, XnnDeleter<xnn_delete_runtime>> runtime_;
  std::vector<Argument> arguments_;  // By external id.
  std::vector<xnn_external_value> externals_;
  bool shaped_ = false;
};

}  // namespace xg::runtime
