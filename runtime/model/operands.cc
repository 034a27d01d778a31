#include "runtime/model/operands.h"

#include <algorithm>

#include "base/checked.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

// A view that is read takes no memory, and may repeat its elements: a gather's has the whole table for each index. This
// only keeps arithmetic on its count from overflowing.
constexpr int64_t kMaxViewElements = int64_t{1} << 62;

// The elements of its buffer from the first that an operand touches to the last.
struct Reach {
  uint32_t buffer = 0;
  int64_t first = 0;
  int64_t last = -1;
};

void read_shape(const flatbuffers::Vector<uint32_t>& shape, std::span<const int64_t> sizes, TensorView& view) {
  view.rank = static_cast<int>(shape.size());
  for (uint32_t axis = 0; axis < shape.size(); ++axis) view.sizes[axis] = sizes[shape.Get(axis)];
}

Result<Reach> resolve(const fb::Method& method, const fb::Operand& operand, std::span<const int64_t> sizes,
                      bool written, TensorView& view) {
  const fb::Buffer& buffer = *method.buffers()->Get(operand.buffer());
  view.dtype = static_cast<DType>(buffer.dtype());
  view.is_state = buffer.kind() == fb::BufferKind::State;
  view.data = nullptr;
  read_shape(*operand.shape(), sizes, view);
  const int64_t elements = checked_product(view.shape()).value_or(INT64_MAX);
  const bool has_long_axis = std::any_of(view.sizes.begin(), view.sizes.begin() + view.rank,
                                         [](int64_t size) { return size > kMaxTensorBytes; });
  if (elements > (written ? kMaxTensorBytes : kMaxViewElements) || (has_long_axis && elements > 0)) {
    return failure(Code::kInvalidArgument, "an operand would have the shape ", view.shape(),
                   ", which is negative or too large");
  }
  const int64_t available = sizes[buffer.elements()];
  Reach reach{operand.buffer(), sizes[operand.offset()], sizes[operand.offset()]};
  bool inside = true;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t stride = sizes[operand.strides()->Get(axis)];
    // A stride that is never taken could be anything, and would overflow in a kernel's arithmetic.
    const bool taken = view.sizes[axis] > 1 && elements > 0;
    view.strides[axis] = taken || (stride >= -available && stride <= available) ? stride : 0;
    if (!taken) continue;
    int64_t& end = stride < 0 ? reach.first : reach.last;
    int64_t distance = 0;
    inside = inside && !mul_overflows(stride, view.sizes[axis] - 1, &distance) && !add_overflows(end, distance, &end) &&
             (!written || stride > 0);
  }
  if (elements == 0) return Reach();
  XG_TRY(invalid_unless(inside && reach.first >= 0 && reach.last < available && (!written || elements <= available),
                        "an operand of shape ", view.shape(), " does not fit its buffer of ", available, " elements"));
  return reach;
}

// "step 7 (...): ", or nothing if no step writes the buffer.
std::string writer_of(const fb::Method& method, size_t buffer) {
  for (uint32_t i = 0; i < method.steps()->size(); ++i) {
    for (const fb::Operand* output : *method.steps()->Get(i)->outputs()) {
      if (output->buffer() == buffer) return describe_step(method, i) + ": ";
    }
  }
  return "";
}

}  // namespace

Result<uint64_t> measure_buffer(const fb::Method& method, uint32_t buffer, std::span<const int64_t> sizes) {
  const int64_t elements = sizes[method.buffers()->Get(buffer)->elements()];
  const auto width = static_cast<int64_t>(size_of(static_cast<DType>(method.buffers()->Get(buffer)->dtype())));
  if (elements < 0) return failure(Code::kInvalidArgument, "a tensor would have ", elements, " elements");
  if (elements <= kMaxTensorBytes / width) return static_cast<uint64_t>(elements * width);
  return failure(Code::kOutOfMemory, writer_of(method, buffer), "a tensor of ", elements,
                 " elements is past the limit of ", format_bytes(kMaxTensorBytes));
}

Status check_port_fills_buffer(const fb::Method& method, const fb::Port& port, std::span<const int64_t> sizes) {
  TensorView view;
  read_shape(*port.shape(), sizes, view);
  if (checked_product(view.shape()) == sizes[method.buffers()->Get(port.buffer())->elements()]) return {};
  return failure(Code::kInvalidModel, "\"", printable(port.name()->str()), "\" has shape ", view.shape(),
                 ", which is not the size of its buffer");
}

Status measure_buffers(const fb::Method& method, const LateSizes& late, std::span<const int64_t> sizes,
                       std::vector<uint64_t>& bytes) {
  const auto is_late = [&](uint32_t size) { return late.is_late(size); };
  bytes.assign(method.buffers()->size(), 0);
  for (uint32_t i = 0; i < bytes.size(); ++i) {
    if (is_late(method.buffers()->Get(i)->elements())) continue;
    XG_ASSIGN(bytes[i], measure_buffer(method, i, sizes));
  }
  for (const auto* ports : {method.inputs(), method.outputs()}) {
    for (const fb::Port* port : *ports) {
      if (is_late(method.buffers()->Get(port->buffer())->elements()) ||
          std::any_of(port->shape()->begin(), port->shape()->end(), is_late)) {
        continue;
      }
      XG_TRY(check_port_fills_buffer(method, *port, sizes));
    }
  }
  return {};
}

Status resolve_operands(const fb::Method& method, const fb::Step& step, std::span<const int64_t> sizes,
                        std::span<TensorView> views) {
  const uint32_t inputs = step.inputs()->size();
  XG_TRY(unsupported_unless(step.outputs()->size() <= 4096, "it has too many outputs"));
  // Strided copies may interleave in one buffer, and no overlap can lead them out of bounds.
  const bool may_interleave = step.work_type() == fb::Work::Map || step.work_type() == fb::Work::Copy;
  Reach first_written;
  std::vector<Reach> also_written;  // Most steps have one output, and so allocate nothing here.
  for (uint32_t i = 0; i < step.outputs()->size(); ++i) {
    XG_ASSIGN(const Reach reach, resolve(method, *step.outputs()->Get(i), sizes, true, views[inputs + i]));
    (i == 0 ? first_written : also_written.emplace_back()) = reach;
  }
  for (uint32_t i = 0; i < inputs; ++i) {
    XG_ASSIGN(const Reach read, resolve(method, *step.inputs()->Get(i), sizes, false, views[i]));
    const auto overlaps = [&](const Reach& other) {
      return read.buffer == other.buffer && std::max(read.first, other.first) <= std::min(read.last, other.last);
    };
    XG_TRY(invalid_unless(
        may_interleave || !(overlaps(first_written) || std::any_of(also_written.begin(), also_written.end(), overlaps)),
        "its input ", i, " overlaps an output"));
  }
  return {};
}

TensorView dense_view(DType dtype, std::span<const int64_t> shape) {
  TensorView view{.dtype = dtype, .rank = static_cast<int>(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    view.sizes[axis] = shape[axis];
    view.strides[axis] = stride;
  }
  return view;
}

std::string describe_step(const fb::Method& method, uint32_t index) {
  const fb::Step& step = *method.steps()->Get(index);
  std::string text = cat("step ", index, " (", fb::EnumNameWork(step.work_type()));
  if (length(step.origins()) > 0) {
    const fb::Origin& origin = *method.origins()->Get(step.origins()->Get(0));
    if (length(origin.target()) > 0) text += cat(" for ", origin.target()->str());
    if (length(origin.node()) > 0) text += cat(" '", origin.node()->str(), "'");
    if (length(origin.module_()) > 0) text += cat(" in ", origin.module_()->str());
    if (length(origin.source()) > 0) text += cat(" at ", origin.source()->str());
  }
  return printable(text + ")");
}

}  // namespace xg::runtime
