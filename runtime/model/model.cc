#include "runtime/model/model.h"

#include <utility>

#include "base/os/folders.h"
#include "runtime/delegate/delegate.h"
#include "runtime/model/bare_payload.h"
#include "runtime/model/needed_parts.h"
#include "runtime/weights/machine_identity.h"
#include "runtime/weights/weights_cache.h"
#include "schema/program/bodies.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

// At load there is no caller to blame for a shape.
Status blame_file(const Status& status) {
  return status.code() == Code::kInvalidArgument ? Status(Code::kInvalidModel, status.message()) : status;
}

Status naming(const std::string& path, const Status& status) { return path.empty() ? status : status.within(path); }

}  // namespace

Result<Model::Handle> Model::open(const std::string& path, const ModelOptions& options) {
  XG_ASSIGN(MappedFile file, MappedFile::open(path));
  const Bytes bytes = file.bytes();
  return load(std::move(file), bytes, path, options);
}

Result<Model::Handle> Model::open(int descriptor, uint64_t offset, uint64_t length, const ModelOptions& options) {
  XG_ASSIGN(MappedFile file, MappedFile::open(descriptor, offset, length));
  const Bytes bytes = file.bytes();
  return load(std::move(file), bytes, "", options);
}

Result<Model::Handle> Model::open(Bytes bytes, const ModelOptions& options) { return load({}, bytes, "", options); }

Result<Model::Handle> Model::load(MappedFile file, Bytes bytes, const std::string& path, const ModelOptions& options) {
  auto model = std::make_shared<Model>();
  model->options_ = options;
  model->options_.constants = nullptr;
  if (const char* folder = std::exchange(model->options_.cache_folder, nullptr)) model->cache_folder_ = folder;
  for (const xnng_custom_operator& custom : std::span(options.custom_operators, options.custom_operator_count))
    model->custom_operators_[custom.name] = custom;
  model->options_.custom_operators = nullptr;
  model->path_ = path;
  model->file_ = std::move(file);
  Status status = xnn::looks_like_payload(bytes)
                      ? model->open_payload(bytes, {options.constants, options.constant_count})
                      : model->open_file(bytes);
  if (status.ok()) status = model->read_methods();
  XG_TRY(naming(path, blame_file(status)));
  model->file_.release(model->file_.bytes());
  return Handle(std::move(model));
}

Status Model::open_file(Bytes bytes) {
  XG_ASSIGN(container_,
            schema::parse_container(bytes, [&](Bytes program) { return store_.keep(program, sizeof(int64_t)); }));
  return {};
}

Status Model::open_payload(Bytes bytes, std::span<const xnng_named_constant> constants) {
  XG_ASSIGN(WrappedPayload wrapped, wrap_payload(bytes, constants));
  file_ = {};
  copy_ = std::move(wrapped.data);
  payload_program_ = std::move(wrapped.program);
  container_.data = {copy_.data(), wrapped.data_size};
  container_.program = fb::GetProgram(payload_program_.data());
  container_.header.data_checksum = schema::checksum(container_.data);
  container_.header.program_checksum = schema::checksum(payload_program_);
  return {};
}

Status Model::read_methods() {
  method_count_ = program().methods()->size();
  for (const fb::Method* table : schema::methods_and_bodies(program())) {
    const bool is_body = methods_.size() >= method_count_;
    XG_ASSIGN(Method method, Method::load(container_, *table, store_, options_.xnnpack_only, is_body));
    for (const std::unique_ptr<Delegate>& delegate : methods_.emplace_back(std::move(method)).delegates()) {
      if (delegate != nullptr) weights_.add(*delegate);
    }
  }
  return check_parts_are_built(*this);
}

Result<size_t> Model::find_method(std::string_view name) const {
  std::vector<std::string> names;
  for (const Method& method : methods()) {
    if (method.name() == name) return names.size();
    names.emplace_back(method.name());
  }
  return failure(Code::kInvalidArgument,
                 printable(cat("there is no method \"", name, "\"; the model has: ", join(names, ", "))));
}

Result<const xnng_custom_operator*> Model::find_custom_operator(std::string_view name) const {
  const auto found = custom_operators_.find(name);
  if (found != custom_operators_.end()) return &found->second;
  return failure(Code::kUnsupported, "the model needs the custom operator \"", printable(name),
                 "\", which an application must provide in xnng_model_options");
}

Status Model::check_custom_operators() const {
  for (const Method& method : methods_) {
    for (const fb::Step* step : *method.table().steps()) {
      if (const fb::Custom* custom = step->work_as_Custom())
        XG_TRY(naming(path_, find_custom_operator(custom->name()->string_view()).status()));
    }
  }
  return {};
}

const fb::Blob* Model::find_blob(std::string_view name) const {
  for (uint32_t i = 0; i < length(program().blobs()); ++i) {
    if (program().blobs()->Get(i)->name()->string_view() == name) return program().blobs()->Get(i);
  }
  return nullptr;
}

Status Model::read_blob(const fb::Blob& blob, std::byte* destination) const {
  const Bytes bytes = container_.bytes_of(*blob.data());
  if (!bytes.empty()) XG_TRY(naming(path_, file_.copy(bytes, destination)));
  return naming(path_, invalid_unless(schema::checksum({destination, bytes.size()}) == blob.checksum(),
                                      "the file is damaged, or has been written to: the checksum of ",
                                      printable(blob.name()->str()), " is wrong"));
}

Status Model::verify_data() const {
  XG_ASSIGN(const uint64_t found, schema::checksum(file_, container_.data));
  return invalid_unless(found == container_.header.data_checksum, "the file is damaged: its data's checksum is wrong");
}

Result<const PackedWeights*> Model::load_weights(ThreadPool& pool) const {
  const std::lock_guard lock(loading_);
  if (!has_weights_) {
    XG_TRY(naming(path_, file_.check_unchanged()));
    const Status status = obtain_weights(pool);
    file_.release(file_.bytes());
    XG_TRY(naming(path_, file_.check_unchanged()));
    XG_TRY(naming(path_, status));
    has_weights_ = true;
  }
  return &weights_;
}

Status Model::obtain_weights(ThreadPool& pool) const {
  for (Method& method : methods_) XG_TRY(method.keep_constants(container_, store_));
  const std::string machine = cache_folder_.empty() || weights_.empty() ? "" : machine_identity();
  std::optional<WeightsCache> cache;
  if (!machine.empty()) {
    // Only a sound file writes the cache. So if it answers to the constants that were kept, those are sound too, and
    // the rest of the file need not be read.
    const schema::FileHeader& header = container_.header;
    const std::string contents = cat(header.data_checksum, " ", header.program_checksum);
    cache.emplace(cache_folder_, cat(path_.empty() ? contents : real_path(path_), " ", int{options_.xnnpack_only}),
                  cat(contents, " ", store_.checksum(), " ", weights_.layout(), machine));
    if (weights_.load(*cache)) return {};
  }
  XG_TRY(weights_.pack(file_, pool, [&] { return verify_data(); }));
  // A cache that cannot be written only costs time.
  if (cache && file_.check_unchanged().ok()) static_cast<void>(cache->write(weights_.entries()));
  return {};
}

}  // namespace xg::runtime
