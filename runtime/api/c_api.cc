#include <xnngraph/xnngraph.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/c_options.h"
#include "runtime/api/model_handle.h"
#include "runtime/kernels/kernels.h"
#include "runtime/session/session.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

struct xnng_session {
  std::unique_ptr<xg::runtime::Session> session;
  std::vector<std::vector<xg::runtime::TensorView>> outputs;  // By method. Holds the shapes that callers are shown.
  bool profiling = false;
  std::vector<xnng_step_profile> profile;
  std::vector<std::string> fast_paths;
};

namespace {

using namespace xg;
using namespace xg::runtime;

static_assert(static_cast<int>(Code::kCancelled) == XNNG_CANCELLED && static_cast<int>(DType::kBool) == XNNG_BOOL);

std::string& last_error() {
  thread_local std::string message;
  return message;
}

// Runs `work` unless one of the pointers is null, and turns its result into a status and a message.
template <typename Work>
xnng_status guarded(const char* function, std::initializer_list<const void*> required, const Work& work) {
  const bool complete = std::find(required.begin(), required.end(), nullptr) == required.end();
  const Status status = complete ? work() : failure(Code::kInvalidArgument, function, " was given a null pointer");
  if (!status.ok()) last_error() = status.message();
  return static_cast<xnng_status>(status.code());
}

template <typename T>
void clear(T* result) {
  if (result != nullptr) *result = {};
}

Status check_array(std::string_view name, const void* start, size_t count) {
  return start != nullptr || count == 0 ? Status() : failure(Code::kInvalidArgument, name, " is null");
}

bool is_known(xnng_dtype dtype) { return static_cast<size_t>(dtype) < kDTypes.size(); }

Bytes bytes_at(const void* data, size_t size) { return {static_cast<const std::byte*>(data), size}; }

std::vector<xnng_model::Port> translate(std::span<const PortInfo> infos) {
  std::vector<xnng_model::Port> ports(infos.size());
  for (size_t i = 0; i < infos.size(); ++i) {
    const PortInfo& info = infos[i];
    xnng_model::Port& held = ports[i];
    for (const AxisInfo& axis : info.axes) {
      held.min.push_back(axis.min);
      held.max.push_back(axis.max);
      held.example.push_back(axis.example);
      held.texts.push_back(axis.text.c_str());
    }
    const QuantizationInfo quantization = info.quantization.value_or(QuantizationInfo());
    held.port = {info.name.c_str(),  static_cast<xnng_dtype>(info.dtype),
                 info.axes.size(),   held.min.data(),
                 held.max.data(),    held.example.data(),
                 held.texts.data(),  info.quantization.has_value(),
                 quantization.scale, quantization.zero_point,
                 quantization.min,   quantization.max,
                 info.role.c_str()};
  }
  return ports;
}

xnng_model::Method translate(const Method& method) {
  const size_t inputs = method.inputs().size();
  xnng_model::Method held{.ports = translate(method.ports())};
  for (const xnng_model::Port& port : held.ports) held.pointers.push_back(&port.port);
  held.method = {method.table().name()->c_str(), inputs, held.pointers.data(), method.outputs().size(),
                 held.pointers.data() + inputs};
  return held;
}

Status check_capacity(size_t capacity, size_t bytes) {
  if (capacity >= bytes) return {};
  return failure(Code::kInvalidArgument, "the buffer has ", capacity, " bytes, but ", bytes, " are needed");
}

template <typename... Source>
Status open_model(const xnng_model_options* given, xnng_model** result, const Source&... source) {
  XG_ASSIGN(const xnng_model_options options, read_options(given));
  XG_TRY(check_array("constants", options.constants, options.constant_count));
  for (const xnng_named_constant& constant : std::span(options.constants, options.constant_count)) {
    XG_TRY(check_array("a constant's key", constant.key, 1));
    XG_TRY(check_array("a constant's data", constant.data, constant.bytes));
  }
  XG_TRY(check_array("custom_operators", options.custom_operators, options.custom_operator_count));
  for (const xnng_custom_operator& custom : std::span(options.custom_operators, options.custom_operator_count)) {
    if (custom.name == nullptr || custom.shapes == nullptr || custom.run == nullptr)
      return failure(Code::kInvalidArgument, "a custom operator needs a name, a shape rule and a function");
  }
  XG_ASSIGN(const Model::Handle model, Model::open(source..., options));
  XG_TRY(model->check_custom_operators());
  *result = new xnng_model{model};
  for (const Method& method : model->methods()) (*result)->methods.push_back(translate(method));
  return {};
}

Status find_port(std::string_view noun, std::span<const PortInfo> ports, std::string_view name, size_t& index) {
  std::vector<std::string> names;
  for (const PortInfo& port : ports) {
    if (port.name == name) {
      index = names.size();
      return {};
    }
    names.push_back(port.name);
  }
  return failure(Code::kInvalidArgument,
                 printable(cat("there is no ", noun, " \"", name, "\"; the model has: ", join(names, ", "))));
}

void record_profile(xnng_session& handle) {
  const fb::Method& method = handle.session->method().table();
  const std::span<const StepProfile> steps = handle.session->profile();
  handle.profile.resize(steps.size());
  handle.fast_paths.resize(steps.size());
  for (uint32_t i = 0; i < steps.size(); ++i) {
    const fb::Step& step = *method.steps()->Get(i);
    const fb::Origin* origin = length(step.origins()) > 0 ? method.origins()->Get(step.origins()->Get(0)) : nullptr;
    const auto text = [&](auto field) { return origin == nullptr ? "" : flatbuffers::GetCstring((origin->*field)()); };
    handle.fast_paths[i] = steps[i].fast_path;
    handle.profile[i] = {fb::EnumNameWork(step.work_type()),
                         handle.fast_paths[i].c_str(),
                         text(&fb::Origin::target),
                         text(&fb::Origin::module_),
                         text(&fb::Origin::source),
                         steps[i].start_seconds,
                         steps[i].seconds,
                         steps[i].operations,
                         steps[i].bytes};
  }
}

}  // namespace

const char* xnng_last_error() { return last_error().c_str(); }

const char* xnng_version() { return XG_VERSION; }

const char* xnng_simd_target() {
  static const std::string target(simd_target());
  return target.c_str();
}

size_t xnng_dtype_size(xnng_dtype dtype) { return is_known(dtype) ? kDTypes[dtype].bytes : 0; }

const char* xnng_dtype_name(xnng_dtype dtype) { return is_known(dtype) ? kDTypes[dtype].name.data() : nullptr; }

xnng_status xnng_model_open(const char* path, const xnng_model_options* options, xnng_model** model) {
  clear(model);
  return guarded(__func__, {path, model}, [&] { return open_model(options, model, std::string(path)); });
}

xnng_status xnng_model_open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                       const xnng_model_options* options, xnng_model** model) {
  clear(model);
  return guarded(__func__, {model}, [&] { return open_model(options, model, descriptor, offset, length); });
}

xnng_status xnng_model_open_buffer(const void* data, size_t bytes, const xnng_model_options* options,
                                   xnng_model** model) {
  clear(model);
  return guarded(__func__, {data, model}, [&] { return open_model(options, model, bytes_at(data, bytes)); });
}

void xnng_model_close(xnng_model* model) { delete model; }

xnng_status xnng_model_verify(const xnng_model* model) {
  return guarded(__func__, {model}, [&] { return model->model->verify_data(); });
}

size_t xnng_model_input_count(const xnng_model* model) { return model == nullptr ? 0 : model->model->inputs().size(); }

size_t xnng_model_output_count(const xnng_model* model) {
  return model == nullptr ? 0 : model->model->outputs().size();
}

const xnng_port* xnng_model_input(const xnng_model* model, size_t index) {
  return index < xnng_model_input_count(model) ? model->methods[0].method.inputs[index] : nullptr;
}

const xnng_port* xnng_model_output(const xnng_model* model, size_t index) {
  return index < xnng_model_output_count(model) ? model->methods[0].method.outputs[index] : nullptr;
}

xnng_status xnng_model_find_input(const xnng_model* model, const char* name, size_t* index) {
  clear(index);
  return guarded(__func__, {model, name, index},
                 [&] { return find_port("input", model->model->inputs(), name, *index); });
}

xnng_status xnng_model_find_output(const xnng_model* model, const char* name, size_t* index) {
  clear(index);
  return guarded(__func__, {model, name, index},
                 [&] { return find_port("output", model->model->outputs(), name, *index); });
}

size_t xnng_model_method_count(const xnng_model* model) { return model == nullptr ? 0 : model->methods.size(); }

const xnng_method* xnng_model_method(const xnng_model* model, size_t index) {
  return index < xnng_model_method_count(model) ? &model->methods[index].method : nullptr;
}

xnng_status xnng_model_find_method(const xnng_model* model, const char* name, size_t* index) {
  clear(index);
  return guarded(__func__, {model, name, index}, [&]() -> Status {
    XG_ASSIGN(*index, model->model->find_method(name));
    return {};
  });
}

const char* xnng_model_blob_name(const xnng_model* model, size_t index) {
  const auto* blobs = model == nullptr ? nullptr : model->model->program().blobs();
  return index < length(blobs) ? blobs->Get(static_cast<uint32_t>(index))->name()->c_str() : nullptr;
}

xnng_status xnng_model_read_blob(const xnng_model* model, const char* name, void* buffer, size_t capacity,
                                 size_t* bytes) {
  clear(bytes);
  return guarded(__func__, {model, name, bytes}, [&]() -> Status {
    const fb::Blob* blob = model->model->find_blob(name);
    if (blob == nullptr) return failure(Code::kInvalidArgument, "the model has no blob \"", printable(name), "\"");
    *bytes = static_cast<size_t>(blob->data()->size());
    if (buffer == nullptr) return {};
    XG_TRY(check_capacity(capacity, *bytes));
    return model->model->read_blob(*blob, static_cast<std::byte*>(buffer));
  });
}

xnng_status xnng_session_create(const xnng_model* model, const xnng_session_options* options, xnng_session** session) {
  clear(session);
  return guarded(__func__, {model, session}, [&]() -> Status {
    XG_ASSIGN(const xnng_session_options plain, read_options(options));
    XG_ASSIGN(std::unique_ptr<Session> made, Session::create(model->model, {plain.threads, plain.seed}));
    *session = new xnng_session{std::move(made)};
    for (const Method& method : model->model->methods()) (*session)->outputs.emplace_back(method.outputs().size());
    return {};
  });
}

void xnng_session_destroy(xnng_session* session) { delete session; }

size_t xnng_session_threads(const xnng_session* session) {
  return session == nullptr ? 0 : session->session->threads();
}

xnng_status xnng_session_select_method(xnng_session* session, size_t index) {
  return guarded(__func__, {session}, [&] { return session->session->select(index); });
}

xnng_status xnng_session_set_input(xnng_session* session, size_t index, const xnng_tensor* tensor) {
  return guarded(__func__, {session, tensor}, [&] {
    if (!is_known(tensor->dtype))
      return failure(Code::kInvalidArgument, "there is no dtype ", static_cast<int>(tensor->dtype));
    XG_TRY(check_array("the tensor's shape", tensor->shape, tensor->rank));
    XG_TRY(check_array("the tensor's data", tensor->data, tensor->bytes));
    return session->session->set_input(index, static_cast<DType>(tensor->dtype), {tensor->shape, tensor->rank},
                                       bytes_at(tensor->data, tensor->bytes));
  });
}

xnng_status xnng_session_input_buffer(xnng_session* session, size_t index, size_t rank, const int64_t* shape,
                                      void** data, size_t* bytes) {
  clear(data);
  clear(bytes);
  return guarded(__func__, {session, data}, [&]() -> Status {
    XG_TRY(check_array("the shape", shape, rank));
    XG_ASSIGN(const std::span<std::byte> buffer, session->session->input_buffer(index, {shape, rank}));
    *data = buffer.data();
    if (bytes != nullptr) *bytes = buffer.size();
    return {};
  });
}

xnng_status xnng_session_run(xnng_session* session) {
  return guarded(__func__, {session}, [&]() -> Status {
    XG_TRY(session->session->run());
    if (session->profiling) record_profile(*session);
    return {};
  });
}

xnng_status xnng_session_output(xnng_session* session, size_t index, xnng_tensor* tensor) {
  clear(tensor);
  return guarded(__func__, {session, tensor}, [&]() -> Status {
    XG_ASSIGN(const TensorView found, session->session->output(index));
    const TensorView& view = session->outputs[session->session->selected()][index] = found;
    *tensor = {static_cast<xnng_dtype>(view.dtype), view.shape().size(), view.sizes.data(), view.data,
               static_cast<size_t>(view.elements()) * size_of(view.dtype)};
    return {};
  });
}

xnng_status xnng_session_reset(xnng_session* session) {
  return guarded(__func__, {session}, [&] { return session->session->reset(); });
}

void xnng_session_cancel(xnng_session* session) {
  if (session != nullptr) session->session->cancel();
}

xnng_status xnng_session_save_state(xnng_session* session, void* buffer, size_t capacity, size_t* bytes) {
  clear(bytes);
  return guarded(__func__, {session, bytes}, [&]() -> Status {
    XG_ASSIGN(*bytes,
              session->session->save_state({static_cast<std::byte*>(buffer), buffer == nullptr ? 0 : capacity}));
    return buffer == nullptr ? Status() : check_capacity(capacity, *bytes);
  });
}

xnng_status xnng_session_restore_state(xnng_session* session, const void* data, size_t bytes) {
  return guarded(__func__, {session, data}, [&] { return session->session->restore_state(bytes_at(data, bytes)); });
}

xnng_status xnng_session_set_profiling(xnng_session* session, bool on) {
  return guarded(__func__, {session}, [&] {
    session->session->set_profiling(on);
    session->profiling = on;
    return Status();
  });
}

size_t xnng_session_profile_count(const xnng_session* session) {
  return session == nullptr ? 0 : session->profile.size();
}

const xnng_step_profile* xnng_session_profile(const xnng_session* session, size_t index) {
  return index < xnng_session_profile_count(session) ? &session->profile[index] : nullptr;
}
