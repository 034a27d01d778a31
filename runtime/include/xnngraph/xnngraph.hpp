// xnngraph's C++20 API: a header-only wrapper of xnngraph.h, whose rules on lifetimes and threads hold here too.
//
//   auto model = xnngraph::Model::open("resnet50.xnng").value();
//   auto session = xnngraph::Session::create(model).value();
//   auto outputs = session.run({xnngraph::Tensor(pixels, {1, 3, 224, 224})}).value();
//   std::span<const float> logits = outputs[0].values<float>().value();
//
// Nothing throws but value() and check(), which in a build without exceptions print the message and abort.

#pragma once

#include <xnngraph/xnngraph.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xnngraph {

using DType = xnng_dtype;
using Port = xnng_port;
using Method = xnng_method;
using StepProfile = xnng_step_profile;
using NamedConstant = xnng_named_constant;
using CustomOperator = xnng_custom_operator;

class Error : public std::runtime_error {
 public:
  Error(xnng_status code, const std::string& message) : std::runtime_error(message), code_(code) {}

  xnng_status code() const { return code_; }

 private:
  xnng_status code_;
};

// Success, or a code and a message.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(xnng_status code, std::string message) : code_(code), message_(std::move(message)) {}
  // The result of the C function that this thread has just called.
  explicit Status(xnng_status code) : code_(code), message_(code == XNNG_OK ? "" : xnng_last_error()) {}

  bool ok() const { return code_ == XNNG_OK; }
  explicit operator bool() const { return ok(); }
  xnng_status code() const { return code_; }
  const std::string& message() const { return message_; }

  // Throws a failure as an Error.
  void check() const {
    if (ok()) return;
#ifdef __cpp_exceptions
    throw Error(code_, message_);
#else
    std::fprintf(stderr, "xnngraph: %s\n", message_.c_str());
    std::abort();
#endif
  }

 private:
  xnng_status code_ = XNNG_OK;
  std::string message_;
};

// A value, or the failure that prevented it. To take the value of a failure is to check() it.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  bool ok() const { return value_.has_value(); }
  explicit operator bool() const { return ok(); }
  const Status& status() const { return status_; }

  T& value() & {
    status_.check();
    return *value_;
  }
  const T& value() const& {
    status_.check();
    return *value_;
  }
  T value() && { return std::move(value()); }
  T& operator*() { return value(); }
  const T& operator*() const { return value(); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  std::optional<T> value_;
  Status status_;
};

template <typename T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8 && (std::is_signed_v<T> || sizeof(T) == 1),
                "no dtype has this type; pass float16 and bfloat16 as bytes");
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return XNNG_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? XNNG_FLOAT32 : XNNG_FLOAT64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? XNNG_INT8 : XNNG_UINT8;
  return sizeof(T) == 2 ? XNNG_INT16 : sizeof(T) == 4 ? XNNG_INT32 : XNNG_INT64;
}

namespace detail {

inline Status mismatch(DType found, DType wanted) {
  const auto name = [](DType dtype) {
    return std::string(xnng_dtype_size(dtype) > 0 ? xnng_dtype_name(dtype) : "unknown");
  };
  return {XNNG_INVALID_ARGUMENT, "the elements are " + name(found) + ", not " + name(wanted)};
}

}  // namespace detail

// A view of dense, row-major elements that are someone else's.
class Tensor {
 public:
  Tensor(DType dtype, std::span<const std::byte> bytes, std::vector<int64_t> shape)
      : dtype_(dtype), bytes_(bytes), shape_(std::move(shape)) {}

  // From a vector, an array or a span.
  template <typename Values>
  Tensor(const Values& values, std::vector<int64_t> shape)
      : Tensor(dtype_of<std::remove_pointer_t<decltype(std::data(values))>>(),
               std::as_bytes(std::span(std::data(values), std::size(values))), std::move(shape)) {}

  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const { return shape_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  template <typename T>
  Result<std::span<const T>> values() const {
    if (dtype_ != dtype_of<T>()) return detail::mismatch(dtype_, dtype_of<T>());
    return std::span(reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T));
  }

 private:
  DType dtype_;
  std::span<const std::byte> bytes_;
  std::vector<int64_t> shape_;
};

namespace detail {

// For the C functions that first give a size, and then fill a buffer.
template <typename Read>
Result<std::string> read_bytes(const Read& read) {
  size_t size = 0;
  if (Status status(read(nullptr, 0, &size)); !status) return status;
  std::string bytes(size, '\0');
  if (Status status(read(bytes.data(), size, &size)); !status) return status;
  return bytes;
}

}  // namespace detail

// See xnng_model_options.
struct ModelOptions {
  std::string cache_folder = {};  // An initializer lets callers name only some fields.
  std::span<const NamedConstant> constants = {};
  bool xnnpack_only = false;
  std::span<const CustomOperator> custom_operators = {};
};

// Copies share one model.
class Model {
 public:
  static Result<Model> open(const std::string& path, const ModelOptions& options = {}) {
    return open_with(xnng_model_open, options, path.c_str());
  }
  static Result<Model> open_descriptor(int descriptor, uint64_t offset, uint64_t length,
                                       const ModelOptions& options = {}) {
    return open_with(xnng_model_open_descriptor, options, descriptor, offset, length);
  }
  // `bytes` must outlive the model and its sessions.
  static Result<Model> open_buffer(std::span<const std::byte> bytes, const ModelOptions& options = {}) {
    return open_with(xnng_model_open_buffer, options, bytes.data(), bytes.size());
  }

  size_t input_count() const { return xnng_model_input_count(get()); }
  size_t output_count() const { return xnng_model_output_count(get()); }
  // Null if there is no such index.
  const Port* input(size_t index) const { return xnng_model_input(get(), index); }
  const Port* output(size_t index) const { return xnng_model_output(get(), index); }
  Result<size_t> find_input(const std::string& name) const { return find(xnng_model_find_input, name); }
  Result<size_t> find_output(const std::string& name) const { return find(xnng_model_find_output, name); }

  size_t method_count() const { return xnng_model_method_count(get()); }
  const Method* method(size_t index) const { return xnng_model_method(get(), index); }
  Result<size_t> find_method(const std::string& name) const { return find(xnng_model_find_method, name); }

  std::vector<std::string> blob_names() const {
    std::vector<std::string> names;
    while (const char* name = xnng_model_blob_name(get(), names.size())) names.emplace_back(name);
    return names;
  }
  Result<std::string> blob(const std::string& name) const {
    return detail::read_bytes([&](auto... where) { return xnng_model_read_blob(get(), name.c_str(), where...); });
  }

  Status verify() const { return Status(xnng_model_verify(get())); }

  const xnng_model* get() const { return model_.get(); }

 private:
  explicit Model(xnng_model* model) : model_(model, xnng_model_close) {}

  template <typename Open, typename... Source>
  static Result<Model> open_with(Open open, const ModelOptions& options, Source... source) {
    xnng_model_options plain = XNNG_MODEL_OPTIONS_INIT;
    plain.cache_folder = options.cache_folder.c_str();
    plain.constants = options.constants.data();
    plain.constant_count = options.constants.size();
    plain.xnnpack_only = options.xnnpack_only;
    plain.custom_operators = options.custom_operators.data();
    plain.custom_operator_count = options.custom_operators.size();
    xnng_model* model = nullptr;
    if (Status status(open(source..., &plain, &model)); !status) return status;
    return Model(model);
  }

  Result<size_t> find(decltype(xnng_model_find_input)* function, const std::string& name) const {
    size_t index = 0;
    if (Status status(function(get(), name.c_str(), &index)); !status) return status;
    return index;
  }

  std::shared_ptr<xnng_model> model_;
};

// See xnng_session_options.
struct SessionOptions {
  size_t threads = 0;
  uint64_t seed = 0;

  xnng_session_options plain() const { return {sizeof(xnng_session_options), threads, seed}; }
};

class Session {
 public:
  static Result<Session> create(const Model& model, const SessionOptions& options = {}) {
    const xnng_session_options plain = options.plain();
    xnng_session* session = nullptr;
    if (Status status(xnng_session_create(model.get(), &plain, &session)); !status) return status;
    return Session(model, session);
  }

  const Model& model() const { return model_; }
  size_t threads() const { return xnng_session_threads(get()); }

  // The method that the functions below are about.
  const Method& method() const { return *model_.method(method_); }
  Status select(const std::string& name) {
    const Result<size_t> index = model_.find_method(name);
    if (!index) return index.status();
    return Status(xnng_session_select_method(get(), method_ = *index));
  }

  // Copies every input, runs, and returns views of the outputs, which last until the next run.
  Result<std::vector<Tensor>> run(std::span<const Tensor> inputs) {
    if (inputs.size() != method().input_count) {
      return Status(XNNG_INVALID_ARGUMENT, "the model takes " + std::to_string(method().input_count) + " inputs, not " +
                                               std::to_string(inputs.size()));
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (Status status = set_input(i, inputs[i]); !status) return status;
    }
    if (Status status = run(); !status) return status;
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < method().output_count; ++i) outputs.push_back(output(i).value());
    return outputs;
  }
  Result<std::vector<Tensor>> run(std::initializer_list<Tensor> inputs) {
    return run(std::span(inputs.begin(), inputs.size()));
  }

  // The same in steps.
  Status set_input(size_t index, const Tensor& tensor) {
    const xnng_tensor plain = {tensor.dtype(), tensor.shape().size(), tensor.shape().data(), tensor.bytes().data(),
                               tensor.bytes().size()};
    return Status(xnng_session_set_input(get(), index, &plain));
  }
  Status run() { return Status(xnng_session_run(get())); }
  Result<Tensor> output(size_t index) {
    xnng_tensor plain;
    if (Status status(xnng_session_output(get(), index, &plain)); !status) return status;
    return Tensor(plain.dtype, {static_cast<const std::byte*>(plain.data), plain.bytes},
                  {plain.shape, plain.shape + plain.rank});
  }

  // The session's own buffer for an input of this shape, to be filled. T is the input's type, or std::byte.
  template <typename T = std::byte>
  Result<std::span<T>> input_buffer(size_t index, const std::vector<int64_t>& shape) {
    if constexpr (!std::is_same_v<T, std::byte>) {
      const Port* port = index < method().input_count ? method().inputs[index] : nullptr;
      if (port != nullptr && port->dtype != dtype_of<T>()) return detail::mismatch(port->dtype, dtype_of<T>());
    }
    void* data = nullptr;
    size_t bytes = 0;
    if (Status status(xnng_session_input_buffer(get(), index, shape.size(), shape.data(), &data, &bytes)); !status)
      return status;
    return std::span(static_cast<T*>(data), bytes / sizeof(T));
  }

  Status reset() { return Status(xnng_session_reset(get())); }
  Result<std::string> save_state() {
    return detail::read_bytes([&](auto... where) { return xnng_session_save_state(get(), where...); });
  }
  Status restore_state(std::string_view saved) {
    return Status(xnng_session_restore_state(get(), saved.data(), saved.size()));
  }
  void cancel() { xnng_session_cancel(get()); }  // From any thread.

  Status set_profiling(bool on) { return Status(xnng_session_set_profiling(get(), on)); }
  // Its texts last as long as the session.
  std::vector<StepProfile> profile() const {
    std::vector<StepProfile> steps(xnng_session_profile_count(get()));
    for (size_t i = 0; i < steps.size(); ++i) steps[i] = *xnng_session_profile(get(), i);
    return steps;
  }

  xnng_session* get() const { return session_.get(); }

 private:
  Session(Model model, xnng_session* session) : model_(std::move(model)), session_(session, xnng_session_destroy) {}

  Model model_;
  size_t method_ = 0;
  std::unique_ptr<xnng_session, void (*)(xnng_session*)> session_;
};

}  // namespace xnngraph
