// xnngraph._native. The package's Python files give it its friendly form.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "lowering/calibration/call_source.h"
#include "tools/inspect/summary_json.h"
#include "tools/model_file.h"
#include "formats/npz.h"
#include "base/os/overwrite.h"
#include "lowering/options.h"

namespace nb = nanobind;

namespace xg::python {
namespace {

using tools::Array;
using ReleaseGil = nb::call_guard<nb::gil_scoped_release>;

// An array as the package passes it in: name, dtype, shape, and its bytes in row-major order.
using RawArray =
    std::tuple<std::string, std::string, std::vector<int64_t>, nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>>;

// Names in a model, and so messages, need not be valid UTF-8.
nb::str to_text(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

std::string to_path(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("a path cannot hold a null character");
  return text;
}

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

std::vector<Array> to_arrays(const std::vector<RawArray>& raw_arrays) {
  std::vector<Array> arrays;
  for (const auto& [name, dtype, shape, bytes] : raw_arrays) {
    const auto* found = std::ranges::find(kDTypes, dtype, &DTypeInfo::name);
    if (found == kDTypes.end()) fail(Code::kInvalidArgument, "input '", name, "' has the unsupported dtype ", dtype);
    const auto* data = reinterpret_cast<const std::byte*>(bytes.data());
    arrays.push_back({name, static_cast<DType>(found - kDTypes.begin()), shape, {data, data + bytes.size()}});
  }
  return arrays;
}

// Gives (dtype, shape, bytes), where the bytes are a NumPy array that owns them.
nb::tuple from_array(Array array) {
  if (array.dtype == DType::kBF16) array = tools::convert(array, DType::kF32);
  auto* data = new std::vector<std::byte>(std::move(array.data));
  const nb::capsule owner(data, [](void* owned) noexcept { delete static_cast<std::vector<std::byte>*>(owned); });
  data->reserve(1);  // Even an empty array needs an address.
  return nb::make_tuple(name_of(array.dtype), array.shape,
                        nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>(data->data(), {data->size()}, owner));
}

// Python code that C++ calls back while the GIL is released. What that code raises comes out of finish() unchanged.
class Callbacks {
 public:
  tools::Notify notify() {
    return [this](const std::string& text) { notes_.push_back(text); };
  }

  // Each call is the path of a file, or a function that returns its arrays.
  tools::CallSource call_source(const nb::list& calls) {
    std::vector<std::string> labels;
    for (size_t index = 0; index < calls.size(); ++index) labels.push_back(cat("call ", index));
    const auto read = [this, calls = nb::handle(calls)](size_t index) {
      return with_gil([&] {
        const nb::object call = calls[index];
        if (nb::isinstance<nb::bytes>(call)) return tools::read_arrays(to_path(nb::borrow<nb::bytes>(call)));
        return to_arrays(nb::cast<std::vector<RawArray>>(call()));
      });
    };
    return tools::call_source(std::move(labels), read, notify());
  }

  tools::LowerOptions lower_options(nb::handle options, const nb::list& calibration) {
    const auto progress = [this, options](std::string_view stage, size_t done, size_t total) {
      with_gil([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (const nb::object report = options["progress"]; !report.is_none()) report(to_text(stage), done, total);
      });
    };
    return {.fully_delegated = nb::cast<bool>(options["fully_delegated"]),
            .quantized_inputs = nb::cast<bool>(options["quantized_inputs"]),
            .quantized_outputs = nb::cast<bool>(options["quantized_outputs"]),
            .last_logits_only = nb::cast<bool>(options["last_logits_only"]),
            .quantize = tools::parse_scheme(nb::cast<std::string>(options["quantize"])),
            .group_size = nb::cast<int64_t>(options["group_size"]),
            .skip = nb::cast<std::vector<std::string>>(options["skip"]),
            .calibration = call_source(calibration),
            .progress = progress};
  }

  // Runs `work` without the GIL, and then turns its notes into warnings.
  template <typename Work>
  auto finish(const Work& work) {
    auto result = without_gil([&] { return catching(work); });
    if (raised_) std::rethrow_exception(raised_);
    auto value = or_throw(std::move(result));
    constexpr int kCallerOfThePackage = 2;
    for (const std::string& note : notes_) {
      if (PyErr_WarnFormat(PyExc_UserWarning, kCallerOfThePackage, "%s", note.c_str()) != 0) throw nb::python_error();
    }
    return value;
  }

 private:
  template <typename Work>
  auto with_gil(const Work& work) -> decltype(work()) {
    const nb::gil_scoped_acquire acquire;
    try {
      return work();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
      fail(Code::kInternal, "interrupted by a Python exception");
    }
  }

  std::vector<std::string> notes_;
  std::exception_ptr raised_;
};

struct Model {
  runtime::Model::Handle handle;

  Model(const nb::bytes& path, const nb::bytes& cache, bool xnnpack_only) {
    const runtime::ModelOptions options = {.cache_folder = to_path(cache), .xnnpack_only = xnnpack_only};
    handle = without_gil([&, file = to_path(path)] { return tools::ModelFile(file).open(options); });
  }
};

nb::list describe(std::span<const runtime::PortInfo> ports) {
  nb::list described;
  for (const runtime::PortInfo& port : ports) {
    nb::list axes;
    for (const runtime::AxisInfo& axis : port.axes) axes.append(nb::make_tuple(to_text(axis.text), axis.min, axis.max));
    const auto& quantization = port.quantization;
    described.append(nb::make_tuple(
        to_text(port.name), name_of(port.dtype), axes,
        quantization ? nb::object(nb::make_tuple(quantization->scale, quantization->zero_point)) : nb::none()));
  }
  return described;
}

// Python threads may share one: their calls take turns.
class Session {
 public:
  Session(const Model& model, size_t threads)
      : session_(without_gil([&] { return or_throw(runtime::Session::create(model.handle, {.threads = threads})); })) {}

  nb::list run(const std::vector<RawArray>& arrays) {
    Callbacks callbacks;
    std::vector<Array> outputs = callbacks.finish([&] {
      const tools::Inputs inputs = tools::bind_call(session_->model().inputs(), to_arrays(arrays), callbacks.notify());
      const std::lock_guard lock(mutex_);
      return tools::run_call(*session_, inputs);
    });
    nb::list result;
    for (Array& output : outputs) result.append(from_array(std::move(output)));
    return result;
  }

  void reset() {
    const std::lock_guard lock(mutex_);
    or_throw(session_->reset());
  }

  size_t threads() const { return session_->threads(); }

 private:
  std::unique_ptr<runtime::Session> session_;
  std::mutex mutex_;
};

nb::tuple lower(const nb::bytes& source, const nb::bytes& destination, const nb::dict& options,
                const nb::list& calibration) {
  Callbacks callbacks;
  const tools::LowerOptions resolved = callbacks.lower_options(options, calibration);
  const tools::LowerReport report = callbacks.finish([&, from = to_path(source), to = to_path(destination)] {
    tools::refuse_overwriting({to}, {from});
    return or_throw(tools::lower(from, to, resolved));
  });
  return nb::make_tuple(to_text(printable(report.text)), report.file_bytes, report.delegate_steps, report.kernel_steps,
                        report.sqnr_db);
}

nb::tuple verify(const nb::bytes& source, const nb::list& calls, const nb::dict& options, const nb::list& calibration,
                 size_t threads) {
  Callbacks callbacks;
  const tools::LowerOptions resolved = callbacks.lower_options(options, calibration);
  const tools::CallSource inputs = callbacks.call_source(calls);
  const tools::VerifyReport report =
      callbacks.finish([&, path = to_path(source)] { return tools::verify_file(path, inputs, resolved, threads); });
  return nb::make_tuple(report.passed, to_text(printable(report.text)));
}

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("xnngraph._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(to_text(printable(error.what())), static_cast<int>(error.code())).ptr());
  }
}

void define_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<const nb::bytes&, const nb::bytes&, bool>())
      .def("inputs", [](const Model& model) { return describe(model.handle->inputs()); })
      .def("outputs", [](const Model& model) { return describe(model.handle->outputs()); })
      .def("dot", [](const Model& model) { return to_text(tools::model_dot(*model.handle)); })
      .def("xnn_graph", [](const Model& model, size_t step) { return tools::xnn_graph_json(*model.handle, step); })
      .def("summary", [](const Model& model) {
        const tools::ModelSummary summary = without_gil([&] { return tools::summarize(model.handle); });
        return nb::make_tuple(to_text(tools::summary_text(summary)), tools::summary_json(summary));
      });
}

}  // namespace
}  // namespace xg::python

NB_MODULE(_native, module) {
  using namespace xg::python;
  nb::register_exception_translator(translate_error);
  module.attr("version") = XG_VERSION;
  module.def("lower", &lower);
  module.def("verify", &verify);
  define_model(module);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const Model&, size_t>())
      .def("run", &Session::run)
      .def("reset", &Session::reset, ReleaseGil())
      .def("threads", &Session::threads);
}
