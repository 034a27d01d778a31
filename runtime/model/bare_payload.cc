#include "runtime/model/bare_payload.h"

#include <algorithm>
#include <map>

#include "base/checked.h"
#include "schema/program/container.h"
#include "schema/program/file_header.h"
#include "schema/program/method_builder.h"
#include "schema/xnn/validator.h"

namespace xg::runtime {
namespace {

using schema::kDataAlignment;

Result<fb::ProgramT> make_program(const xnn::CheckedGraph& graph, fb::DelegateT delegate) {
  schema::MethodBuilder builder;
  const std::vector<int64_t> unbounded(xnn::kMaxDims, INT64_MAX);
  std::vector<schema::Tensor> inputs;
  for (size_t ports = 0; const uint32_t index : graph.externals) {
    if (index == xnn::kNoId) {
      inputs.push_back(builder.add_constant(DType::kF32, {schema::Size(0)}, {0, 0}));
      continue;
    }
    const xnn::Value& value = graph.values[index];
    if (value.is_output()) break;
    XG_ASSIGN(inputs.emplace_back(),
              builder.add_input(cat("input", ports++), value.argument_type(), value.shape.span(), unbounded));
  }
  XG_ASSIGN(const std::vector<schema::Tensor> outputs, builder.add_delegate(graph, std::move(delegate), inputs));
  for (size_t i = 0; i < outputs.size(); ++i) builder.add_output(cat("output", i), outputs[i]);
  return builder.finish();
}

}  // namespace

Result<WrappedPayload> wrap_payload(Bytes payload, std::span<const xnng_named_constant> constants) {
  uint64_t size = 0;
  const auto reserve = [&](Bytes bytes) {
    auto extent = std::make_unique<fb::Extent>(size, bytes.size());
    size += round_up<uint64_t>(bytes.size(), kDataAlignment);
    return extent;
  };
  fb::DelegateT delegate;
  delegate.payload = reserve(payload);
  std::map<std::string_view, fb::Extent> extents;
  for (const xnng_named_constant& constant : constants) {
    fb::DelegateConstantT& entry = *delegate.constants.emplace_back(std::make_unique<fb::DelegateConstantT>());
    entry.key = constant.key;
    entry.data = reserve({static_cast<const std::byte*>(constant.data), constant.bytes});
    if (!extents.emplace(constant.key, *entry.data).second) {
      return failure(Code::kInvalidArgument, "two constants have the key \"", printable(constant.key), "\"");
    }
  }

  XG_ASSIGN(Pages data, Pages::allocate(size, PageSize::kSmall));
  std::copy(payload.begin(), payload.end(), data.data());
  for (const xnng_named_constant& constant : constants) {
    std::copy_n(static_cast<const std::byte*>(constant.data), constant.bytes,
                data.data() + extents[constant.key].offset());
  }
  XG_ASSIGN(const xnn::Payload parsed, xnn::parse_payload({data.data(), payload.size()}));
  XG_ASSIGN(const xnn::CheckedGraph graph,
            xnn::validate(parsed, [&](std::string_view key) -> std::optional<xnn::Constant> {
              const auto found = extents.find(key);
              if (found == extents.end()) return std::nullopt;
              return xnn::Constant{found->second.size(), data.data() + found->second.offset()};
            }));
  XG_ASSIGN(const fb::ProgramT program, make_program(graph, std::move(delegate)));
  flatbuffers::FlatBufferBuilder builder;
  fb::FinishProgramBuffer(builder, fb::Program::Pack(builder, &program));
  const Bytes packed = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  return WrappedPayload{std::move(data), static_cast<size_t>(size), {packed.begin(), packed.end()}};
}

}  // namespace xg::runtime
