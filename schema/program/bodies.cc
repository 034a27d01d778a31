#include "schema/program/bodies.h"

#include <algorithm>

#include "base/limits.h"
#include "schema/require.h"

namespace xg::schema {
namespace {

constexpr size_t kMaxBodies = 1 << 14;

size_t count_caller_symbols(const fb::Method& method) {
  return std::count_if(method.symbols()->begin(), method.symbols()->end(),
                       [](const fb::Symbol* symbol) { return symbol->source() == fb::SymbolSource::Caller; });
}

// `depths` has an entry for each body that may be called, which is set to -1 once it is.
Result<int> depth_of(const fb::Program& program, const fb::Method& method, std::vector<int>& depths) {
  int deepest = 0;
  for (const fb::Step* step : *method.steps()) {
    for (const fb::BodyCall* call : body_calls(*step)) {
      XG_TRY(invalid_unless(call->body() < depths.size() && depths[call->body()] >= 0, "body ", call->body(),
                            " does not come before its caller, or is called twice"));
      XG_TRY(invalid_unless(call->sizes()->size() == count_caller_symbols(*program.bodies()->Get(call->body())),
                            "body ", call->body(), " is given the wrong number of sizes"));
      deepest = std::max(deepest, std::exchange(depths[call->body()], -1) + 1);
    }
  }
  XG_TRY(unsupported_unless(deepest <= kMaxBodyDepth, "bodies are nested more than ", kMaxBodyDepth, " deep"));
  return deepest;
}

}  // namespace

std::vector<const fb::BodyCall*> body_calls(const fb::Step& step) {
  if (const fb::Branch* branch = step.work_as_Branch()) return {branch->if_true(), branch->if_false()};
  if (const fb::Loop* loop = step.work_as_Loop()) return {loop->body()};
  return {};
}

std::vector<const fb::Method*> methods_and_bodies(const fb::Program& program) {
  std::vector<const fb::Method*> all(program.methods()->begin(), program.methods()->end());
  for (uint32_t i = 0; i < length(program.bodies()); ++i) all.push_back(program.bodies()->Get(i));
  return all;
}

Status validate_bodies(const fb::Program& program) {
  XG_TRY(unsupported_unless(length(program.bodies()) <= kMaxBodies, "there are more than ", kMaxBodies, " bodies"));
  // Bodies may share their tables, so the file's size does not limit what they hold in all.
  uint64_t entries = 0;
  std::vector<int> depths;
  for (uint32_t i = 0; i < length(program.bodies()); ++i) {
    const fb::Method& body = *program.bodies()->Get(i);
    entries += uint64_t{body.steps()->size()} + body.sizes()->size() + body.buffers()->size() + body.symbols()->size();
    XG_TRY(
        unsupported_unless(entries <= kMaxNodes, "the bodies have more than ", kMaxNodes, " steps, sizes and buffers"));
    for (const fb::Buffer* buffer : *body.buffers())
      XG_TRY(invalid_unless(buffer->kind() != fb::BufferKind::State, "body ", i, " has state"));
    XG_ASSIGN(const int depth, depth_of(program, body, depths));
    depths.push_back(depth);
  }
  for (const fb::Method* method : *program.methods()) {
    XG_TRY(invalid_unless(count_caller_symbols(*method) == 0, "a method has no caller to give it sizes"));
    XG_TRY(depth_of(program, *method, depths).status());
  }
  return {};
}

}  // namespace xg::schema
