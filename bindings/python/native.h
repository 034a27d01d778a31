#pragma once

// What the files of xnngraph._native share. The package's Python files give the module its friendly form.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <xnngraph/xnngraph.h>

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"

namespace xg::python {

namespace nb = nanobind;

using RawBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;

void define_runtime(nb::module_& module);
void define_lowering(nb::module_& module);
void define_text(nb::module_& module);
void define_media(nb::module_& module);

const xnng_model* model_of(nb::handle model);

// Names in a model, and so messages, need not be valid UTF-8.
inline nb::str to_text(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

inline std::string to_path(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("a path cannot hold a null character");
  return text;
}

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

inline DType to_dtype(std::string_view name) {
  const auto* found = std::ranges::find(kDTypes, name, &DTypeInfo::name);
  if (found == kDTypes.end()) fail(Code::kInvalidArgument, "the dtype ", name, " is not supported");
  return static_cast<DType>(found - kDTypes.begin());
}

}  // namespace xg::python
