#include <algorithm>

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

using Kind = Datum::Kind;

void Arg::refuse_as_not(std::string_view wanted) const {
  if (datum_->kind == Kind::kSubclass) {
    refuse("its argument `", name_, "` is a tensor subclass, ", datum_->subclass->class_name(),
           "; call run_decompositions({}) on the program before saving it");
  }
  if (datum_->kind == Kind::kComplex) refuse("its argument `", name_, "` cannot be complex");
  if (datum_->computed != nullptr || datum_->size.is_from_data()) {
    refuse("its argument `", name_, "` depends on the values in a tensor, but must be known beforehand");
  }
  refuse("its argument `", name_, "` must be ", wanted);
}

std::vector<Arg> Arg::items() const {
  if (given() && datum_->kind != Kind::kList && datum_->kind != Kind::kComplex) return {*this};
  std::vector<Arg> result;
  for (const Datum& item : datum_->items) result.emplace_back(*call_, name_, item);
  return result;
}

Alias Arg::alias() const {
  if (!is_tensor()) refuse_as_not("a tensor");
  return datum_->alias;
}

Value Arg::tensor() const {
  const Value x = alias().read();
  return call_->rounded(x, logical_dtype());
}

Value Arg::tensor_of_any_rank() const {
  const Value x = tensor();
  if (x->rank() > 0) return x;
  call_->lifted_ = true;
  return call_->reshape(x, {1});
}

Value Arg::floating() const { return logical_dtype() == DType::kF64 ? tensor() : as(DType::kF32); }

Value Arg::floats() const {
  if (!is_float(logical_dtype())) refuse_as_not("a tensor of floats");
  return floating();
}

Value Arg::float32() const {
  if (logical_dtype() == DType::kF64) {
    call_->narrowed_ = true;
    call_->graph().note("float64 numbers are rounded to float32 before they are quantized");
  }
  return call_->cast(floats(), DType::kF32);
}

Value Arg::as(DType dtype) const {
  if (!datum_->is_number()) return call_->cast(tensor(), dtype);
  if (datum_->computed != nullptr) return call_->cast(datum_->computed, dtype);
  if (datum_->kind == Kind::kFloat) return call_->scalar(datum_->real, dtype);
  return datum_->size.is_static() ? call_->integer(datum_->size.value(), dtype)
                                  : call_->size_value(datum_->size, dtype);
}

Value Arg::as(DType dtype, double fallback) const { return given() ? as(dtype) : call_->scalar(fallback, dtype); }

DType Arg::logical_dtype() const {
  if (datum_->kind == Kind::kBool) return DType::kBool;
  if (datum_->kind == Kind::kInteger) return DType::kI64;
  if (datum_->kind == Kind::kFloat) return DType::kF32;
  if (!is_tensor()) refuse_as_not("a tensor or a number");
  return datum_->meta->dtype();
}

Size Arg::size() const {
  const bool is_whole = datum_->kind == Kind::kInteger || datum_->kind == Kind::kBool;
  if (!is_whole) refuse_as_not("an integer");
  if (datum_->computed == nullptr) return datum_->size;
  if (datum_->saved != nullptr) {
    if (const Result<Size> named = catching([&] { return call_->symbols().size(*datum_->saved); }); named.ok())
      return *named;
  }
  return call_->measure(datum_->computed, INT64_MAX, INT64_MIN);
}

int64_t Arg::integer() const {
  const Size whole = size();
  if (!whole.is_static()) refuse_as_not("the same for every input shape");
  return whole.value();
}

double Arg::real() const {
  if (!is_literal()) refuse_as_not("a constant number");
  return datum_->kind == Kind::kFloat ? datum_->real : static_cast<double>(integer());
}

std::string_view Arg::text(std::string_view fallback) const {
  if (!given()) return fallback;
  if (datum_->kind != Kind::kText) refuse_as_not("a string");
  return datum_->text;
}

Shape Arg::sizes() const {
  Shape result;
  for (const Arg& item : items()) result.push_back(item.size());
  return result;
}

std::vector<int64_t> Arg::integers() const {
  std::vector<int64_t> result;
  for (const Arg& item : items()) result.push_back(item.integer());
  return result;
}

std::vector<int64_t> Arg::per_axis(int count, int64_t fallback) const {
  std::vector<int64_t> values = integers();
  if (values.size() <= 1) values = std::vector<int64_t>(count, values.empty() ? fallback : values.front());
  if (std::ssize(values) != count) refuse_as_not(cat(count, " numbers"));
  // The bound keeps the products of window sizes, strides and dilations from overflowing.
  constexpr int64_t kLargest = int64_t{1} << 20;
  if (std::ranges::any_of(values, [](int64_t value) { return value < 0 || value > kLargest; })) {
    refuse_as_not(cat("between 0 and ", kLargest));
  }
  return values;
}

int Arg::axis(int rank) const { return wrap_axis(integer(), rank); }
int Arg::axis(int rank, int fallback) const { return wrap_axis(integer(fallback), rank); }

Axes Arg::axes(int rank) const {
  Axes result;
  for (const Arg& item : items()) {
    const int axis = item.axis(rank);
    if (std::ranges::find(result, axis) != result.end()) refuse_as_not("a list of different axes");
    if (rank > 0) result.push_back(axis);
  }
  return result;
}

}  // namespace xg::importers::pt2
