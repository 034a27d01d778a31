#include "tasks/core.h"

#include <algorithm>

namespace xg::tasks {

std::optional<std::string> read_blob(const xnng_model* model, const char* name) {
  for (size_t index = 0; xnng_model_blob_name(model, index) != nullptr; ++index) {
    if (std::string_view(xnng_model_blob_name(model, index)) != name) continue;
    size_t size = 0;
    check(xnng_model_read_blob(model, name, nullptr, 0, &size));
    std::string bytes(size, '\0');
    check(xnng_model_read_blob(model, name, bytes.data(), size, &size));
    return bytes;
  }
  return std::nullopt;
}

std::string require_blob(const xnng_model* model, const char* name) {
  std::optional<std::string> bytes = read_blob(model, name);
  XG_REQUIRE(bytes, "the model has no ", name);
  return std::move(*bytes);
}

Session::Session(const xnng_model* model, const xnng_session_options* options) {
  xnng_session* session = nullptr;
  check(xnng_session_create(model, options, &session));
  session_.reset(session);
  while (const xnng_method* method = xnng_model_method(model, methods_.size())) methods_.emplace_back(method->name);
}

void Session::select(std::string_view method) {
  const auto found = std::ranges::find(methods_, method);
  XG_REQUIRE(found != methods_.end(), "the model has no method ", method);
  check(xnng_session_select_method(get(), found - methods_.begin()));
}

std::span<std::byte> Session::input_bytes(size_t index, std::span<const int64_t> shape, size_t element_size) {
  void* data = nullptr;
  size_t bytes = 0;
  check(xnng_session_input_buffer(get(), index, shape.size(), shape.data(), &data, &bytes));
  size_t wanted = element_size;
  for (const int64_t size : shape) wanted *= size;
  XG_REQUIRE(bytes == wanted, "input ", index, " of the model is not of the type that its task needs");
  return {static_cast<std::byte*>(data), bytes};
}

std::span<const float> Session::output(size_t index) {
  xnng_tensor tensor;
  check(xnng_session_output(get(), index, &tensor));
  XG_REQUIRE(tensor.dtype == XNNG_FLOAT32, "output ", index, " of the model is not float32");
  return {static_cast<const float*>(tensor.data), tensor.bytes / sizeof(float)};
}

}  // namespace xg::tasks
