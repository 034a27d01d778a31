#pragma once

// The tables that map PyTorch's operators to converters. See docs/adding-an-operator.md.

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "importers/pt2/call.h"
#include "importers/pt2/ops/complex.h"

namespace xg::importers::pt2 {

using Aliases = std::vector<Alias>;
using Data = std::vector<Datum>;

// `names` are separated by spaces, and are in the namespace aten unless they hold "::". A name with no overload serves
// every overload that has no row of its own. In-place forms (add_) and copying views (permute_copy) need no row.
struct Row {
  // A converter returns new tensors, where an unused one may be null; or views; or finished data; or nothing.
  constexpr Row(std::string_view names, Value (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Values (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Alias (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Aliases (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Datum (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Data (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, Complex (*converter)(Call&)) : names(names), converter(converter) {}
  constexpr Row(std::string_view names, void (*converter)(Call&)) : names(names), converter(converter) {}
  // Operators that cannot be supported, and what to tell the user.
  constexpr Row(std::string_view names, const char* refusal) : names(names), converter(refusal) {}

  std::string_view names;
  std::variant<Value (*)(Call&), Values (*)(Call&), Alias (*)(Call&), Aliases (*)(Call&), Datum (*)(Call&),
               Data (*)(Call&), Complex (*)(Call&), void (*)(Call&), const char*>
      converter;
};

struct Family {
  enum class Serves : uint8_t { kReal, kComplex, kBoth };  // A call is complex if an argument or a result is.

  std::string_view title;
  std::span<const Row> rows;
  Serves serves = Serves::kReal;
  HalfRounding rounding = HalfRounding::kNone;
};

// A converter that tells near values apart, and so must see 16-bit floats as they are stored.
template <auto converter>
auto on_stored_values(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  return converter(c);
}

// One for each file of this folder.
Family activation_family();
Family attention_family();
Family complex_family();
Family convolution_family();
Family creation_family();
Family detection_family();
Family elementwise_family();
Family elimination_family();
Family fourier_family();
Family grid_family();
Family indexing_family();
Family loss_family();
Family movement_family();
Family norm_family();
Family ordering_family();
Family pool_family();
Family product_family();
Family quantization_family();
Family random_family();
Family recurrent_family();
Family reduction_family();
Family refused_family();
Family resize_family();
Family scalar_family();
Family scatter_family();
Family selection_family();
Family special_family();
Family view_family();

// A call of the function that an application provides under this name.
Data custom_operator(Call& call, const std::string& name);

// Runs the converter for a target such as "aten.add_.Tensor", and returns its checked results.
Data convert(Call& call);
Data convert_real(Call& call);  // Likewise, taking a complex result for one of its parts.

// The row that a target such as "aten.add.Tensor" has, for real tensors or else for complex ones, or null.
const Row* row_for(std::string_view target);

// Whether a node may matter even though nothing reads its results.
bool may_have_effects(const ExportedNode& node);

// The text of docs/operators.md.
std::string operator_reference();

}  // namespace xg::importers::pt2
