#pragma once

// Ways to read operands that several families share.

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

Value scaled_by(const Builder& b, Value x, const Arg& factor);  // None is 1.

struct Operands {
  Value a;
  Value b;
};

// In their common dtype, and rounded to it if they are numbers or the call rounds that. With `to_float`,
// integers become float32.
Operands promoted_pair(Call& c, const Arg& a, const Arg& b, bool to_float = false);

// Fails the call if an integer `divisor` is 0 anywhere that it divides, as PyTorch does.
void require_integer_divisor(Call& c, Value dividend, Value divisor);

// A cast to a logical dtype. A 16-bit float is rounded, and then held as float32.
Value rounded_to(const Builder& b, Value x, DType logical);

[[noreturn]] void refuse_training_mode();

}  // namespace xg::importers::pt2
