#pragma once

// The parts of what `lower` prints.

#include <string>
#include <string_view>
#include <vector>

#include "lowering/lower.h"
#include "passes/passes.h"
#include "passes/quantizer/quantizer.h"
#include "serializer/serializer.h"

namespace xg::lowering {

// "1 step", "2 steps"
std::string counted(size_t count, std::string_view noun);

// What was delegated, what runs on kernels and why, and what was fused.
std::string steps_text(const serializer::Written& written, const passes::Tally& tally);

// Which layers were quantized and how, and which were not and why.
std::string quantized_text(const passes::QuantizerResult& result, QuantizeScheme scheme);

// Where results may differ from PyTorch's. Empty without notes.
std::string relaxations_text(const std::vector<std::string>& notes);

}  // namespace xg::lowering
