#pragma once

#include <set>
#include <string>

#include "runtime/model/model.h"

namespace xg::runtime {

// The parts of runtime/parts.h that a model uses, on any CPU.
std::set<std::string> needed_parts(const Model& model);

Status check_parts_are_built(const Model& model);

}  // namespace xg::runtime
