#include "bindings/python/native.h"

namespace xg::python {
namespace {

void translate_error(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("xnngraph._errors").attr("Error");
    PyErr_SetObject(type.ptr(), type(to_text(printable(error.what())), static_cast<int>(error.code())).ptr());
  }
}

}  // namespace
}  // namespace xg::python

NB_MODULE(_native, module) {
  nanobind::register_exception_translator(xg::python::translate_error);
  module.attr("version") = XG_VERSION;
  xg::python::define_runtime(module);
  xg::python::define_lowering(module);
  xg::python::define_text(module);
  xg::python::define_media(module);
}
