#include "runtime/loaded_model.h"

#include <algorithm>

#include "runtime/bare_payload.h"
#include "runtime/machine_identity.h"
#include "runtime/operands.h"
#include "runtime/port_info.h"
#include "runtime/size_table.h"
#include "schema/program_generated.h"
#include "schema/require.h"
#include "schema/xnn_shapes.h"

namespace xg::runtime {
namespace {

constexpr size_t kFileAlignment = 16;

// At load there is no caller to blame for a shape.
Status blame_file(const Status& status) {
  return status.code() == Code::kInvalidArgument ? Status(Code::kInvalidModel, status.message()) : status;
}

}  // namespace

Result<Model::Handle> Model::open(const std::string& path, const ModelOptions& options) {
  XG_ASSIGN(MappedFile file, MappedFile::open(path));
  const Bytes bytes = file.bytes();
  Result<Handle> model = LoadedModel::load(std::move(file), bytes, options);
  if (!model.ok()) return model.status().within(path);
  return model;
}

Result<Model::Handle> Model::open(int descriptor, uint64_t offset, uint64_t length, const ModelOptions& options) {
  XG_ASSIGN(MappedFile file, MappedFile::open(descriptor, offset, length));
  const Bytes bytes = file.bytes();
  return LoadedModel::load(std::move(file), bytes, options);
}

Result<Model::Handle> Model::open(Bytes bytes, const ModelOptions& options) {
  return LoadedModel::load({}, bytes, options);
}

Result<Model::Handle> LoadedModel::load(MappedFile file, Bytes bytes, const ModelOptions& options) {
  auto model = std::make_shared<LoadedModel>();
  model->options_ = options;
  const Status opened =
      xnn::looks_like_payload(bytes) ? model->open_payload(bytes) : model->open_file(std::move(file), bytes);
  XG_TRY(blame_file(opened));
  model->options_.constants.clear();
  XG_TRY(blame_file(model->read_method()));
  model->release_data();
  return Handle(std::move(model));
}

Status LoadedModel::open_file(MappedFile file, Bytes bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kFileAlignment != 0) {
    XG_ASSIGN(copy_, Pages::allocate(bytes.size(), PageSize::kHuge));
    std::copy(bytes.begin(), bytes.end(), copy_.data());
    bytes = {copy_.data(), bytes.size()};
  } else {
    file_ = std::move(file);
  }
  XG_ASSIGN(container_, schema::parse_container(bytes));
  return {};
}

Status LoadedModel::open_payload(Bytes bytes) {
  XG_ASSIGN(WrappedPayload wrapped, wrap_payload(bytes, options_.constants));
  copy_ = std::move(wrapped.data);
  payload_program_ = std::move(wrapped.program);
  container_.data = {copy_.data(), wrapped.data_size};
  container_.method = fb::GetProgram(payload_program_.data())->methods()->Get(0);
  container_.header.data_checksum = schema::checksum(container_.data);
  container_.header.program_checksum = schema::checksum(payload_program_);
  return {};
}

Status LoadedModel::read_method() {
  XG_ASSIGN(const Sizes example, example_sizes(method()));
  std::vector<uint64_t> buffer_bytes;
  XG_TRY(measure_buffers(method(), example, buffer_bytes));
  ports_ = describe_ports(method(), example);
  for (const fb::Buffer* buffer : *method().buffers()) {
    Bytes& contents = contents_.emplace_back();
    const bool is_constant = buffer->kind() == fb::BufferKind::Constant;
    if (buffer->data() != nullptr && (is_constant || buffer->kind() == fb::BufferKind::State)) {
      contents = container_.bytes_of(*buffer->data());
    }
    if (is_constant) {
      XG_ASSIGN(contents, store_.keep(contents));
    }
  }
  delegates_.resize(method().steps()->size());
  for (uint32_t i = 0; i < delegates_.size(); ++i) {
    if (const Status status = load_step(i, example); !status.ok()) return status.within(describe_step(method(), i));
  }
  return {};
}

// Sessions check the operands again at their own sizes. To do so here too refuses most damaged files at once.
Status LoadedModel::load_step(uint32_t index, std::span<const int64_t> example) {
  const fb::Step& step = *method().steps()->Get(index);
  std::vector<TensorView> views(step.inputs()->size() + step.outputs()->size());
  XG_TRY(resolve_operands(method(), step, example, views));
  if (step.work_type() != fb::Work::Delegate) return {};
  XG_ASSIGN(delegates_[index], Delegate::load(container_, step, store_, options_.xnnpack_only));
  Delegate& delegate = *delegates_[index];
  // Steps may share a payload, so the file's size does not limit this.
  delegated_values_ += delegate.graph.values.size() + delegate.graph.constants.size();
  XG_TRY(unsupported_unless(delegated_values_ <= 4 * kMaxNodes, "the XNNGraphs have more than ", 4 * kMaxNodes,
                            " values"));
  weights_.add(delegate);
  std::vector<xnn::Shape> shapes = xnn::declared_shapes(delegate.graph);
  return delegate.infer_shapes(std::span(views).first(step.inputs()->size()),
                               std::span(views).last(step.outputs()->size()), shapes);
}

std::span<const PortInfo> LoadedModel::inputs() const { return std::span(ports_).first(method().inputs()->size()); }

Status LoadedModel::verify_data() const {
  const bool intact = schema::checksum(container_.data) == container_.header.data_checksum;
  release_data();
  return invalid_unless(intact, "the file is damaged: its data's checksum is wrong");
}

Result<std::span<const Bytes>> LoadedModel::packed_weights(pthreadpool* pool) const {
  const std::lock_guard lock(packing_);
  if (!is_packed_ && !weights_.empty()) XG_TRY(obtain_weights(pool));
  is_packed_ = true;
  return weights_.entries();
}

Status LoadedModel::obtain_weights(pthreadpool* pool) const {
  const std::string machine = options_.cache_folder.empty() ? "" : machine_identity();
  if (machine.empty()) return weights_.pack(file_, pool);
  const schema::FileHeader& header = container_.header;
  const WeightsCache cache(options_.cache_folder,
                           cat(header.data_checksum, " ", header.program_checksum, " ", options_.xnnpack_only ? 1 : 0),
                           machine);
  if (weights_.load(cache)) return {};
  // The cache goes by the checksums, so a damaged copy must not write what the sound file would read.
  XG_TRY(verify_data());
  XG_TRY(weights_.pack(file_, pool));
  // A cache that cannot be written only costs time.
  static_cast<void>(cache.write(weights_.entries()));
  return {};
}

}  // namespace xg::runtime
