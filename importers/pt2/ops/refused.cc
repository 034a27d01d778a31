#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

constexpr Row kRefusedRows[] = {
    {"lstm.data gru.data rnn_tanh.data rnn_relu.data _pack_padded_sequence",
     "packed sequences are not supported; pass the padded tensor"},
    {"view.dtype", "reinterpreting a tensor's bytes is not supported; convert it with to()"},
    {"embedding_renorm", "max_norm changes the table while the model runs; normalize the table before exporting"},
    {"convolution_backward native_layer_norm_backward native_group_norm_backward embedding_dense_backward "
     "avg_pool2d_backward _adaptive_avg_pool2d_backward max_pool2d_with_indices_backward",
     "gradients are not supported; export the model for inference"},
};

}  // namespace

Family refused_family() { return {"Refused", kRefusedRows}; }

}  // namespace xg::importers::pt2
