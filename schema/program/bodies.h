#pragma once

#include <vector>

#include "base/status.h"
#include "schema/program/program_generated.h"

namespace xg::schema {

// Of a Branch or a Loop, and none for any other step.
std::vector<const fb::BodyCall*> body_calls(const fb::Step& step);

// The methods, and then the bodies.
std::vector<const fb::Method*> methods_and_bodies(const fb::Program& program);

// Checks that the calls form trees of limited depth, and that only bodies have callers' symbols and only methods state.
Status validate_bodies(const fb::Program& program);

}  // namespace xg::schema
