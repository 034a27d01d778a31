// Lowering and verifying, which call back into Python for their inputs and to show progress.

#include "base/os/overwrite.h"
#include "bindings/python/native.h"
#include "formats/npz.h"
#include "lowering/attachments.h"
#include "lowering/calibration/call_source.h"
#include "tools/model_file.h"

namespace xg::python {
namespace {

// An array as the package passes it in: name, dtype, shape, and its bytes in row-major order.
using RawArray = std::tuple<std::string, std::string, std::vector<int64_t>, RawBytes>;

std::vector<formats::Array> to_arrays(const std::vector<RawArray>& raw_arrays) {
  std::vector<formats::Array> arrays;
  for (const auto& [name, dtype, shape, bytes] : raw_arrays) {
    const auto* data = reinterpret_cast<const std::byte*>(bytes.data());
    arrays.push_back({name, to_dtype(dtype), shape, {data, data + bytes.size()}});
  }
  return arrays;
}

// Python code that C++ calls back while the GIL is released. What that code raises comes out of finish() unchanged.
class Callbacks {
 public:
  lowering::Notify notify() {
    return [this](const std::string& text) { notes_.push_back(text); };
  }

  // Each call is the path of a file, or a function that returns its arrays.
  lowering::CallSource call_source(const nb::list& calls) {
    std::vector<std::string> labels;
    for (size_t index = 0; index < calls.size(); ++index) labels.push_back(cat("call ", index));
    const auto read = [this, calls = nb::handle(calls)](size_t index) {
      return with_gil([&] {
        const nb::object call = calls[index];
        if (nb::isinstance<nb::bytes>(call)) return formats::read_arrays(to_path(nb::borrow<nb::bytes>(call)));
        return to_arrays(nb::cast<std::vector<RawArray>>(call()));
      });
    };
    return lowering::call_source(std::move(labels), read, notify());
  }

  lowering::LowerOptions lower_options(nb::handle options, const nb::list& calibration) {
    const auto progress = [this, options](std::string_view stage, size_t done, size_t total) {
      with_gil([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (const nb::object report = options["progress"]; !report.is_none()) report(to_text(stage), done, total);
      });
    };
    lowering::LowerOptions resolved = {.quantize = lowering::parse_scheme(nb::cast<std::string>(options["quantize"])),
                                       .skip = nb::cast<std::vector<std::string>>(options["skip"]),
                                       .calibration = call_source(calibration),
                                       .progress = progress,
                                       .sizes = nb::cast<std::vector<std::string>>(options["sizes"])};
    lowering::for_each_option([&]<typename T>(const lowering::OptionRow<T>& row) {
      const nb::object given = options.attr("get")(row.name);
      if (given.is_none()) return;
      using Python = std::conditional_t<std::is_same_v<T, bool>, nb::bool_,
                                        std::conditional_t<std::is_integral_v<T>, nb::int_, nb::float_>>;
      resolved.*row.own = nb::cast<T>(Python(given));
    });
    return resolved;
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

nb::tuple lower(const std::vector<std::tuple<std::string, nb::bytes>>& sources, const nb::bytes& destination,
                const nb::dict& options, const nb::list& calibration) {
  Callbacks callbacks;
  const lowering::LowerOptions resolved = callbacks.lower_options(options, calibration);
  std::vector<lowering::MethodFile> methods;
  for (const auto& [name, path] : sources) methods.push_back({name, to_path(path)});
  const lowering::LowerReport report = callbacks.finish([&, to = to_path(destination)] {
    for (const lowering::MethodFile& method : methods) or_throw(refuse_overwriting({to}, {method.path}));
    return or_throw(lowering::lower_methods(methods, to, resolved));
  });
  return nb::make_tuple(to_text(printable(report.text)), report.file_bytes, report.delegate_steps, report.kernel_steps,
                        report.sqnr_db, report.kl);
}

nb::tuple verify(const nb::bytes& source, const nb::list& calls, const nb::dict& options, const nb::list& calibration,
                 size_t threads) {
  Callbacks callbacks;
  const lowering::LowerOptions resolved = callbacks.lower_options(options, calibration);
  const lowering::CallSource inputs = callbacks.call_source(calls);
  const tools::VerifyReport report =
      callbacks.finish([&, path = to_path(source)] { return tools::verify_file(path, inputs, resolved, threads); });
  return nb::make_tuple(report.passed, to_text(printable(report.text)));
}

void attach(const nb::bytes& source, const nb::bytes& destination,
            const std::vector<std::tuple<std::string, nb::bytes>>& blobs,
            const std::vector<std::tuple<std::string, std::string>>& roles) {
  lowering::Attachments attachments;
  for (const auto& [name, bytes] : blobs)
    attachments.blobs[name] = std::as_bytes(std::span(bytes.c_str(), bytes.size()));
  for (const auto& [name, role] : roles) attachments.roles[name] = role;
  without_gil([&, from = to_path(source), to = to_path(destination)] { lowering::attach(from, to, attachments); });
}

}  // namespace

void define_lowering(nb::module_& module) {
  module.def("attach", &attach);
  module.def("lower", &lower);
  module.def("verify", &verify);
}

}  // namespace xg::python
