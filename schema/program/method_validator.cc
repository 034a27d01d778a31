#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/checked.h"
#include "base/dtype.h"
#include "base/limits.h"
#include "schema/program/bodies.h"
#include "schema/program/container.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

namespace xg::schema {
namespace {

using fb::BufferKind;
using Indices = flatbuffers::Vector<uint32_t>;
using Ports = flatbuffers::Vector<flatbuffers::Offset<fb::Port>>;

// Tables may share vectors and strings, so a small file can list very much. These count a shared one at each use.
constexpr uint64_t kMaxEntries = 4 * kMaxNodes;
constexpr uint64_t kMaxTextBytes = 256'000'000;

// Applies `check` to each entry, and says which one failed.
template <typename Vector, typename Check>
Status check_each(std::string_view noun, const Vector& entries, const Check& check) {
  for (uint32_t i = 0; i < entries.size(); ++i) {
    if (const Status status = check(*entries.Get(i), i); !status.ok()) return status.within(cat(noun, " ", i));
  }
  return {};
}

class MethodValidator {
 public:
  MethodValidator(const fb::Method& method, uint64_t data_size)
      : method_(method), data_size_(data_size), has_port_(method.buffers()->size()) {}

  Status run() {
    XG_TRY(unsupported_unless(method_.steps()->size() <= kMaxNodes, "it has more than ", kMaxNodes, " steps"));
    // The verifier only sees that a vector's length is aligned, and a size needs 8.
    XG_TRY(invalid_unless(method_.sizes()->size() == 0 || reinterpret_cast<uintptr_t>(method_.sizes()->Data()) % 8 == 0,
                          "its sizes are misaligned"));
    XG_TRY(check_each("size", *method_.sizes(), [&](auto& size, uint32_t i) { return check_size(size, i); }));
    XG_TRY(check_each("buffer", *method_.buffers(), [&](auto& buffer, uint32_t) { return check_buffer(buffer); }));
    XG_TRY(check_each("input", *method_.inputs(),
                      [&](auto& port, uint32_t) { return check_port(port, BufferKind::Input); }));
    XG_TRY(check_each("output", *method_.outputs(),
                      [&](auto& port, uint32_t) { return check_port(port, BufferKind::Output); }));
    XG_TRY(check_each("buffer", *method_.buffers(), [&](const fb::Buffer& buffer, uint32_t i) {
      return invalid_unless(has_port_[i] || buffer.kind() != BufferKind::Input, "no input fills it");
    }));
    XG_TRY(check_each("symbol", *method_.symbols(), [&](auto& symbol, uint32_t) { return check_symbol(symbol); }));
    XG_TRY(check_each("guard", *method_.guards(), [&](auto& guard, uint32_t) { return check_guard(guard); }));
    return check_each("step", *method_.steps(), [&](auto& step, uint32_t) { return check_step(step); });
  }

 private:
  Status count_entries(uint64_t count) {
    entries_ += count;
    return unsupported_unless(entries_ <= kMaxEntries, "the steps list more than ", kMaxEntries,
                              " operands, instructions, constants and origins");
  }

  Status count_text(std::initializer_list<const flatbuffers::String*> texts) {
    for (const flatbuffers::String* text : texts) text_bytes_ += length(text);
    return unsupported_unless(text_bytes_ <= kMaxTextBytes, "the names take more than ", kMaxTextBytes, " bytes");
  }

  Status check_size_index(uint32_t index) const {
    return invalid_unless(index < method_.sizes()->size(), "size ", index, " does not exist");
  }

  Status check_shape(const Indices& sizes) const {
    XG_TRY(unsupported_unless(sizes.size() <= kMaxRank, "it has more than ", kMaxRank, " axes"));
    for (const uint32_t index : sizes) XG_TRY(check_size_index(index));
    return {};
  }

  Status check_extent(const fb::Extent& extent) const {
    return invalid_unless(extent.offset() % kDataAlignment == 0 && fits(extent.offset(), extent.size(), data_size_),
                          "its data is misaligned or lies outside the file");
  }

  Status check_size(const fb::SizeExpression& size, uint32_t index) const {
    const auto below = [](int64_t value, uint32_t limit) { return value >= 0 && value < limit; };
    XG_TRY(unsupported_unless(size.op() <= fb::SizeOp::MAX, "its operation is unknown"));
    switch (size.op()) {
      case fb::SizeOp::Constant:
        return {};
      case fb::SizeOp::Symbol:
        return invalid_unless(below(size.a(), method_.symbols()->size()), "its symbol does not exist");
      case fb::SizeOp::Scale:
        return invalid_unless(below(size.a(), index) && std::isfinite(std::bit_cast<double>(size.b())),
                              "it scales wrongly");
      default:
        return invalid_unless(below(size.a(), index) && below(size.b(), index), "its operands do not come before it");
    }
  }

  Status check_buffer(const fb::Buffer& buffer) {
    XG_TRY(count_text({buffer.name()}));
    XG_TRY(unsupported_unless(buffer.kind() <= BufferKind::MAX && buffer.dtype() <= fb::DType::MAX,
                              "its kind or dtype is unknown"));
    XG_TRY(check_size_index(buffer.elements()));
    const fb::SizeExpression& elements = *method_.sizes()->Get(buffer.elements());
    XG_TRY(invalid_unless(!buffer.is_seed() || (buffer.kind() == BufferKind::State &&
                                                buffer.dtype() == fb::DType::I64 && elements.a() == 1),
                          "a seed is state of one int64"));
    if (buffer.kind() != BufferKind::Constant && buffer.kind() != BufferKind::State) return {};
    const auto width = static_cast<int64_t>(size_of(static_cast<DType>(buffer.dtype())));
    XG_TRY(invalid_unless(
        elements.op() == fb::SizeOp::Constant && elements.a() >= 0 && elements.a() <= kMaxTensorBytes / width,
        "its size is not a constant within the limit"));
    if (buffer.data() == nullptr)
      return invalid_unless(buffer.kind() == BufferKind::State || elements.a() == 0, "it has no data");
    XG_TRY(check_extent(*buffer.data()));
    return invalid_unless(buffer.data()->size() == static_cast<uint64_t>(elements.a() * width), "it has ", elements.a(),
                          " elements, but ", buffer.data()->size(), " bytes of data");
  }

  Result<BufferKind> kind_of(uint32_t buffer) const {
    XG_TRY(invalid_unless(buffer < method_.buffers()->size(), "buffer ", buffer, " does not exist"));
    return method_.buffers()->Get(buffer)->kind();
  }

  Status check_port(const fb::Port& port, BufferKind wanted) {
    XG_ASSIGN(const BufferKind kind, kind_of(port.buffer()));
    XG_TRY(invalid_unless(kind == wanted && !has_port_[port.buffer()], "its buffer is of another kind, or taken"));
    has_port_[port.buffer()] = true;
    XG_TRY(count_text({port.name()}));
    return check_shape(*port.shape());
  }

  Status check_guard(const fb::Guard& guard) {
    XG_TRY(count_text({guard.text()}));
    return check_size_index(guard.size());
  }

  Status check_symbol(const fb::Symbol& symbol) {
    XG_TRY(count_text({symbol.name()}));
    XG_TRY(unsupported_unless(symbol.source() <= fb::SymbolSource::MAX, "its source is unknown"));
    XG_TRY(invalid_unless(symbol.min() <= symbol.max(), "its range is empty"));
    if (symbol.source() != fb::SymbolSource::Input) return {};
    const Ports& inputs = *method_.inputs();
    XG_TRY(invalid_unless(symbol.input() < inputs.size() && symbol.axis() < inputs.Get(symbol.input())->shape()->size(),
                          "its axis does not exist"));
    const auto moderate = [](int64_t value) { return value >= -kMaxTensorBytes && value <= kMaxTensorBytes; };
    return invalid_unless(symbol.factor() != 0 && moderate(symbol.factor()) && moderate(symbol.offset()),
                          "its factor or offset is out of range");
  }

  Status check_operand(const fb::Operand& operand, bool written) const {
    XG_ASSIGN(const BufferKind kind, kind_of(operand.buffer()));
    XG_TRY(invalid_unless(!written || (kind != BufferKind::Constant && kind != BufferKind::Input),
                          "its buffer is read-only"));
    XG_TRY(
        invalid_unless(operand.shape()->size() == operand.strides()->size(), "its shape and strides differ in length"));
    XG_TRY(check_shape(*operand.shape()));
    XG_TRY(check_shape(*operand.strides()));
    return check_size_index(operand.offset());
  }

  Status check_step(const fb::Step& step) {
    XG_TRY(unsupported_unless(step.work_type() <= fb::Work::MAX, "its kind is unknown"));
    XG_TRY(invalid_unless(step.work_type() != fb::Work::NONE, "it has no kind"));
    XG_TRY(count_entries(uint64_t{step.inputs()->size()} + step.outputs()->size() + length(step.origins())));
    XG_TRY(count_text({step.reason()}));
    if (const fb::Map* map = step.work_as_Map()) XG_TRY(count_entries(map->code()->size()));
    XG_TRY(check_each("input", *step.inputs(), [&](auto& operand, uint32_t) { return check_operand(operand, false); }));
    XG_TRY(
        check_each("output", *step.outputs(), [&](auto& operand, uint32_t) { return check_operand(operand, true); }));
    for (uint32_t i = 0; i < length(step.origins()); ++i) {
      XG_TRY(invalid_unless(step.origins()->Get(i) < method_.origins()->size(), "one of its origins does not exist"));
      const fb::Origin& origin = *method_.origins()->Get(step.origins()->Get(i));
      XG_TRY(count_text({origin.node(), origin.target(), origin.module_(), origin.source()}));
    }
    if (const fb::Measure* measure = step.work_as_Measure()) XG_TRY(count_entries(measure->symbols()->size()));
    if (const fb::Custom* custom = step.work_as_Custom()) {
      XG_TRY(count_entries(uint64_t{custom->arguments()->size()} + custom->dtypes()->size()));
      XG_TRY(count_text({custom->name()}));
    }
    for (const fb::BodyCall* call : body_calls(step)) {
      XG_TRY(count_entries(call->sizes()->size()));
      for (const uint32_t size : *call->sizes()) XG_TRY(check_size_index(size));
    }
    const fb::Delegate* delegate = step.work_as_Delegate();
    if (delegate == nullptr) return {};
    XG_TRY(check_extent(*delegate->payload()));
    if (delegate->constants() == nullptr) return {};
    XG_TRY(count_entries(delegate->constants()->size()));
    return check_each("constant", *delegate->constants(), [&](const fb::DelegateConstant& constant, uint32_t) {
      XG_TRY(count_text({constant.key()}));
      XG_TRY(
          invalid_unless(constant.stored_as() <= fb::DType::BF16, "it is stored as no float type that can be widened"));
      return check_extent(*constant.data());
    });
  }

  const fb::Method& method_;
  uint64_t data_size_;
  std::vector<bool> has_port_;
  uint64_t entries_ = 0;
  uint64_t text_bytes_ = 0;
};

}  // namespace

Status validate_method(const fb::Method& method, uint64_t data_size) {
  return MethodValidator(method, data_size).run();
}

}  // namespace xg::schema
