#pragma once

// Attention and rotary embeddings. Tensors with heads are [batch, heads, tokens, depth].

#include "graph/builder.h"

namespace xg::graph::compose {

Value split_heads(const Builder& b, Value x, const Size& heads);  // Of [batch, tokens, heads * depth].
Value merge_heads(const Builder& b, Value x);
Value repeat_heads(const Builder& b, Value x, const Size& heads);  // Each as often as it takes to have so many.
double default_scale(Value query);

// Masks are as for the Attention op, and null is one that hides nothing.
Value both_masks(const Builder& b, Value first, Value second);
// Lets query i see from `behind` keys before its own place, first_place + i, to `ahead` keys after it. A negative
// number is no limit.
Value window_mask(const Builder& b, const Size& queries, const Size& keys, Value first_place, int64_t behind,
                  int64_t ahead);

// What the softmax is taken of.
Value attention_scores(const Builder& b, Value query, Value key, Value mask, const Attention& op);
// The Attention op, which for float64 is written out.
Value attended(const Builder& b, Value query, Value key, Value value, Value mask, const Attention& op);

// Turns the first pairs of each row, as many as `cos` and `sin` have angles along their last axis.
Value rotated(const Builder& b, Value x, Value cos, Value sin, bool interleaved);

}  // namespace xg::graph::compose
