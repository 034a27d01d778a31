#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

constexpr Row kRefusedRows[] = {
    {"nonzero nonzero_numpy argwhere where.default masked_select unique_dim unique_consecutive _unique _unique2 "
     "bincount",
     "the size of the result depends on the data; keep a fixed size, and mask with torch.where"},
    {"rand rand_like randn randn_like randint randint_like randperm bernoulli multinomial normal normal_functional "
     "uniform "
     "exponential poisson",
     "random numbers cannot match PyTorch's; pass them in as an input, or call eval() if they are only for training"},
    {"lstm.data gru.data rnn_tanh.data rnn_relu.data _pack_padded_sequence",
     "packed sequences have sizes that depend on the data; pass the padded tensor"},
    {"stft", "pass return_complex=True, and take view_as_real of the result"},
    {"view.dtype", "reinterpreting a tensor's bytes is not supported; convert it with to()"},
    {"embedding_renorm", "max_norm changes the table while the model runs; normalize the table before exporting"},
    {"convolution_backward native_layer_norm_backward native_group_norm_backward embedding_dense_backward "
     "avg_pool2d_backward _adaptive_avg_pool2d_backward max_pool2d_with_indices_backward",
     "gradients are not supported; export the model for inference"},
};

}  // namespace

Family refused_family() { return {"Refused", kRefusedRows}; }

}  // namespace xg::importers::pt2
