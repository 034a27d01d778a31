#pragma once

// The steps that call something: a body, or the application.

#include <memory>

#include "runtime/session/method_runner.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {

Result<std::unique_ptr<Step>> make_branch(const fb::Branch& branch, const SessionParts& session);
Result<std::unique_ptr<Step>> make_loop(const fb::Loop& loop, const SessionParts& session);
Result<std::unique_ptr<Step>> make_custom(const fb::Custom& custom, const Model& model);

}  // namespace xg::runtime
