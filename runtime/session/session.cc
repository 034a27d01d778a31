#include "runtime/session/session.h"

#include <algorithm>

#include "base/os/cores.h"
#include "runtime/delegate/delegate_step.h"
#include "runtime/session/saved_state.h"

namespace xg::runtime {

Result<std::unique_ptr<Session>> Session::create(Model::Handle model, const SessionOptions& options) {
  if (model == nullptr) return failure(Code::kInvalidArgument, "a session needs a model");
  std::unique_ptr<Session> session(new Session(std::move(model), options.seed));
  session->parts_.most_elements = options.most_elements;
  const std::span<const Method> methods = session->parts_.model->methods();
  XG_ASSIGN(session->workspace_, make_workspace());
  XG_ASSIGN(session->parts_.state, SharedState::lay_out(methods));
  session->runners_.reserve(methods.size());
  for (size_t i = 0; i < methods.size(); ++i) session->runners_.emplace_back(methods[i], i, session->parts_);
  session->selected_ = session->runners_.data();
  XG_TRY(session->start_threads(options.threads != 0 ? options.threads
                                                     : std::min(default_thread_count(), ThreadPool::kMaxThreads)));
  XG_TRY(session->reset());
  return session;
}

// XNNPACK's runtimes hold on to their pool, so new threads need new steps.
Status Session::start_threads(size_t threads) {
  has_steps_ = false;
  XG_ASSIGN(parts_.pool, ThreadPool::create(threads));
  XG_ASSIGN(weights_, parts_.model->load_weights(*parts_.pool));
  parts_.pool->end_call();
  parts_.make_delegate = [this](const Delegate& delegate) {
    return make_delegate_step(delegate, weights_->entries(), {workspace_.get(), parts_.pool->get()});
  };
  for (MethodRunner& runner : runners_) XG_TRY(runner.make_steps());
  has_steps_ = true;
  return {};
}

Status Session::select(size_t method) {
  if (method >= runners_.size()) {
    return failure(Code::kInvalidArgument, "there is no method ", method, ": the model has ", runners_.size());
  }
  selected_ = &runners_[method];
  return {};
}

Status Session::run() {
  selected_->discard_outputs();
  parts_.is_cancelled.store(false, std::memory_order_relaxed);
  XG_TRY(check_state_is_whole());
  if (!has_steps_ || parts_.pool->is_inherited()) XG_TRY(start_threads(threads()));
  XG_TRY(weights_->check_unchanged());
  MethodRunner::Outcome outcome = selected_->run(profiles_, observer_);
  parts_.pool->end_call();
  if (outcome.status.ok()) outcome.status = weights_->check_unchanged();
  if (!outcome.status.ok()) {
    selected_->discard_outputs();
    needs_reset_ = outcome.changed_state;
  }
  return outcome.status;
}

Status Session::check_state_is_whole() const {
  if (!needs_reset_) return {};
  return failure(Code::kNeedsReset, "an earlier call failed after it had changed the state: reset the session");
}

void Session::follow_state() {
  needs_reset_ = false;
  for (MethodRunner& runner : runners_) runner.locate_operands();
}

Status Session::reset() {
  XG_TRY(parts_.state.reset(seed_));
  follow_state();
  return {};
}

Result<size_t> Session::save_state(std::span<std::byte> destination) const {
  XG_TRY(check_state_is_whole());
  return runtime::save_state(parts_.state.buffers(), parts_.model->identity(), destination);
}

Status Session::restore_state(Bytes saved) {
  XG_TRY(check_saved_state(saved, parts_.state.buffers(), parts_.model->identity()));
  XG_TRY(parts_.state.clear());
  runtime::restore_state(saved, parts_.state.buffers());
  follow_state();
  return {};
}

}  // namespace xg::runtime
