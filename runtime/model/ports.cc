#include "runtime/model/ports.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {
namespace {

using fb::SizeOp;

constexpr int kMaxTerms = 24;  // Of an axis's text.
constexpr int kMaxTermsInAll = 1 << 16;
constexpr double kHuge = 0x1p53;  // From here on doubles skip integers, and a bound counts as none.

// Holds every value that a size can take.
struct Range {
  double min = -HUGE_VAL;
  double max = HUGE_VAL;
};

double bound(int64_t value) {
  const auto number = static_cast<double>(value);
  return std::fabs(number) < kHuge ? number : std::copysign(HUGE_VAL, number);
}

double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

Range product(Range a, Range b) {
  const auto [min, max] =
      std::minmax({times(a.min, b.min), times(a.min, b.max), times(a.max, b.min), times(a.max, b.max)});
  return {min, max};
}

Range range_of(const fb::Method& method, const fb::SizeExpression& size, const std::vector<Range>& earlier) {
  if (size.op() == SizeOp::Constant) return {bound(size.a()), bound(size.a())};
  if (size.op() == SizeOp::Symbol) {
    const fb::Symbol& symbol = *method.symbols()->Get(static_cast<uint32_t>(size.a()));
    return {bound(symbol.min()), bound(symbol.max())};
  }
  const Range a = earlier[size.a()];
  if (size.op() == SizeOp::Scale) {
    const Range scaled = product(a, {std::bit_cast<double>(size.b()), std::bit_cast<double>(size.b())});
    return {std::trunc(scaled.min), std::trunc(scaled.max)};
  }
  const Range b = earlier[size.b()];
  switch (size.op()) {
    case SizeOp::Add:
      return {a.min + b.min, a.max + b.max};
    case SizeOp::Multiply:
      return product(a, b);
    case SizeOp::Minimum:
      return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case SizeOp::Maximum:
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case SizeOp::Modulo:
      return b.min > 0 ? Range{0, b.max - 1} : Range();
    default:
      if (b.min <= 0) return {};
      return {std::floor(a.min / (a.min < 0 ? b.min : b.max)), std::floor(a.max / (a.max < 0 ? b.max : b.min))};
  }
}

// Spells out a size, until `terms` are used up.
std::string text_of(const fb::Method& method, int64_t index, int& terms, bool nested) {
  const fb::SizeExpression& size = *method.sizes()->Get(static_cast<uint32_t>(index));
  if (size.op() == SizeOp::Constant) return cat(size.a());
  if (size.op() == SizeOp::Symbol) {
    return std::string(method.symbols()->Get(static_cast<uint32_t>(size.a()))->name()->string_view().substr(0, 256));
  }
  if (--terms < 0) return "...";
  const bool is_call = size.op() == SizeOp::Minimum || size.op() == SizeOp::Maximum;
  const std::string a = text_of(method, size.a(), terms, !is_call);
  if (size.op() == SizeOp::Scale) return cat("int(", a, " * ", std::bit_cast<double>(size.b()), ")");
  std::string b = text_of(method, size.b(), terms, !is_call);
  if (is_call) return cat(size.op() == SizeOp::Minimum ? "min(" : "max(", a, ", ", b, ")");
  const char* sign = size.op() == SizeOp::Multiply ? " * " : size.op() == SizeOp::FloorDivide ? " // " : " % ";
  if (size.op() == SizeOp::Add) {
    sign = b.starts_with('-') ? " - " : " + ";
    b.erase(0, b.starts_with('-') ? 1 : 0);
  }
  return cat(nested ? "(" : "", a, sign, b, nested ? ")" : "");
}

}  // namespace

std::vector<PortInfo> describe_ports(const fb::Method& method, std::span<const int64_t> example) {
  std::vector<Range> ranges;
  for (const fb::SizeExpression* size : *method.sizes()) ranges.push_back(range_of(method, *size, ranges));

  std::vector<PortInfo> ports;
  int terms_left = kMaxTermsInAll;
  for (const auto* list : {method.inputs(), method.outputs()}) {
    for (const fb::Port* port : *list) {
      PortInfo& info = ports.emplace_back();
      info.name = port->name()->str();
      info.role = flatbuffers::GetStringView(port->role()).substr(0, 256);
      info.dtype = static_cast<DType>(method.buffers()->Get(port->buffer())->dtype());
      for (const uint32_t size : *port->shape()) {
        const auto [min, max] = ranges[size];  // Either may be NaN, which fails both tests.
        const int allowed = std::min(kMaxTerms, terms_left);
        int terms = allowed;
        info.axes.push_back({min > 0 && min < kHuge ? static_cast<int64_t>(min) : 0,
                             max >= 0 && max < kHuge ? static_cast<int64_t>(max) : INT64_MAX, example[size],
                             text_of(method, size, terms, false)});
        terms_left -= allowed - std::max(terms, 0);
      }
      if (const fb::Quantization* found = port->quantization()) {
        info.quantization = {found->scale(), found->zero_point(), found->min(), found->max()};
      }
    }
  }
  return ports;
}

}  // namespace xg::runtime
