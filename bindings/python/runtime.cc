// Models and sessions, on the C API. The package takes turns on a session, and has matched arrays to its inputs.

#include <xnngraph/xnngraph.h>

#include <cstring>
#include <memory>

#include "bindings/python/native.h"
#include "formats/array.h"
#include "runtime/api/model_handle.h"
#include "runtime/api/named_options.h"
#include "tools/inspect/summary_json.h"
#include "tools/model_file.h"

namespace xg::python {
namespace {

using Shape = std::vector<int64_t>;
using NumpyBytes = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;

void check(xnng_status status) {
  if (status != XNNG_OK) fail(static_cast<Code>(status), xnng_last_error());
}

template <typename Read>
nb::bytes read_bytes(const Read& read) {
  size_t size = 0;
  check(without_gil([&] { return read(nullptr, size_t{0}, &size); }));
  const auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  if (!bytes.is_valid()) throw nb::python_error();
  check(without_gil([&, buffer = const_cast<void*>(bytes.data())] { return read(buffer, size, &size); }));
  return bytes;
}

class Model {
 public:
  Model(const nb::bytes& path, const nb::dict& options) {
    runtime::NamedOptions named;
    for (const auto [name, value] : options) {
      if (!named.set(nb::cast<std::string_view>(name), to_path(nb::cast<nb::bytes>(value)))) throw nb::type_error();
    }
    xnng_model* model = nullptr;
    check(without_gil([&, file = to_path(path)] { return tools::ModelFile(file).open(named.plain(), &model); }));
    model_.reset(model);
  }

  const xnng_model* get() const { return model_.get(); }
  const runtime::Model::Handle& inside() const { return model_->model; }

  // (name, inputs, outputs) for each.
  nb::list methods() const {
    nb::list methods;
    while (const xnng_method* method = xnng_model_method(get(), methods.size())) {
      methods.append(nb::make_tuple(to_text(method->name), describe({method->inputs, method->input_count}),
                                    describe({method->outputs, method->output_count})));
    }
    return methods;
  }

  nb::list blob_names() const {
    nb::list names;
    while (const char* name = xnng_model_blob_name(get(), names.size())) names.append(to_text(name));
    return names;
  }

  nb::bytes blob(const std::string& name) const {
    return read_bytes([&](auto... where) { return xnng_model_read_blob(get(), name.c_str(), where...); });
  }

 private:
  static nb::list describe(std::span<const xnng_port* const> all) {
    nb::list ports;
    for (const xnng_port* port : all) {
      nb::list axes;
      for (size_t i = 0; i < port->rank; ++i) {
        axes.append(nb::make_tuple(to_text(port->axis_texts[i]), port->min_shape[i], port->max_shape[i]));
      }
      const nb::object quantization =
          port->is_quantized ? nb::object(nb::make_tuple(port->scale, port->zero_point)) : nb::none();
      ports.append(
          nb::make_tuple(to_text(port->name), xnng_dtype_name(port->dtype), axes, quantization, to_text(port->role)));
    }
    return ports;
  }

  std::unique_ptr<xnng_model, void (*)(xnng_model*)> model_{nullptr, xnng_model_close};
};

// Gives (dtype, shape, bytes), where the bytes are a NumPy array that owns them.
nb::tuple copy_of(const xnng_tensor& tensor) {
  const bool widens = tensor.dtype == XNNG_BFLOAT16;
  const size_t size = tensor.bytes * (widens ? 2 : 1);
  auto* data = new std::byte[size];
  const nb::capsule owner(data, [](void* owned) noexcept { delete[] static_cast<std::byte*>(owned); });
  const std::span source(static_cast<const std::byte*>(tensor.data), tensor.bytes);
  without_gil([&] {
    if (widens) return formats::convert_elements(DType::kBF16, source, DType::kF32, data);
    std::ranges::copy(source, data);
  });
  return nb::make_tuple(xnng_dtype_name(widens ? XNNG_FLOAT32 : tensor.dtype),
                        Shape(tensor.shape, tensor.shape + tensor.rank), NumpyBytes(data, {size}, owner));
}

class Session {
 public:
  Session(const Model& model, size_t threads, uint64_t seed) {
    xnng_session_options options = XNNG_SESSION_OPTIONS_INIT;
    options.threads = threads;
    options.seed = seed;
    xnng_session* session = nullptr;
    check(without_gil([&] { return xnng_session_create(model.get(), &options, &session); }));
    session_.reset(session);
  }

  // A view of the session's own memory, to be filled at once.
  NumpyBytes input_buffer(size_t index, const Shape& shape) {
    void* data = nullptr;
    size_t bytes = 0;
    check(xnng_session_input_buffer(session_.get(), index, shape.size(), shape.data(), &data, &bytes));
    return {bytes > 0 ? data : this, {bytes}, nb::find(this)};  // Even an empty array needs an address.
  }

  nb::list run(size_t output_count) {
    check(without_gil([&] { return xnng_session_run(session_.get()); }));
    nb::list outputs;
    for (size_t index = 0; index < output_count; ++index) {
      xnng_tensor output;
      check(xnng_session_output(session_.get(), index, &output));
      outputs.append(copy_of(output));
    }
    return outputs;
  }

  void reset() { check(xnng_session_reset(session_.get())); }
  void select(size_t method) { check(xnng_session_select_method(session_.get(), method)); }
  void cancel() { xnng_session_cancel(session_.get()); }
  nb::bytes save_state() {
    return read_bytes([&](auto... where) { return xnng_session_save_state(session_.get(), where...); });
  }
  void restore_state(const nb::bytes& saved) {
    check(xnng_session_restore_state(session_.get(), saved.data(), saved.size()));
  }
  size_t threads() const { return xnng_session_threads(session_.get()); }

 private:
  std::unique_ptr<xnng_session, void (*)(xnng_session*)> session_{nullptr, xnng_session_destroy};
};

void convert(std::string_view from, const RawBytes& source, std::string_view to,
             const nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig>& destination) {
  without_gil([&] {
    formats::convert_elements(to_dtype(from), std::as_bytes(std::span(source.data(), source.size())), to_dtype(to),
                              reinterpret_cast<std::byte*>(destination.data()));
  });
}

}  // namespace

const xnng_model* model_of(nb::handle model) { return nb::cast<const Model&>(model).get(); }

void define_runtime(nb::module_& module) {
  module.def("convert", &convert);
  nb::class_<Model>(module, "Model")
      .def(nb::init<const nb::bytes&, const nb::dict&>())
      .def("methods", &Model::methods)
      .def("blob_names", &Model::blob_names)
      .def("blob", &Model::blob)
      .def("dot", [](const Model& model) { return to_text(tools::model_dot(*model.inside())); })
      .def("xnn_graph", [](const Model& model, size_t step) { return tools::xnn_graph_json(*model.inside(), step); })
      .def("summary", [](const Model& model) {
        const tools::ModelSummary summary = without_gil([&] { return tools::summarize(model.inside()); });
        return nb::make_tuple(to_text(tools::summary_text(summary)), tools::summary_json(summary));
      });
  nb::class_<Session>(module, "Session")
      .def(nb::init<const Model&, size_t, uint64_t>())
      .def("input_buffer", &Session::input_buffer)
      .def("select", &Session::select)
      .def("cancel", &Session::cancel)
      .def("save_state", &Session::save_state)
      .def("restore_state", &Session::restore_state)
      .def("run", &Session::run)
      .def("reset", &Session::reset, nb::call_guard<nb::gil_scoped_release>())
      .def("threads", &Session::threads);
}

}  // namespace xg::python
