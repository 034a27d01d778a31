#include "tools/model_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/temporary_file.h"
#include "importers/pt2/importer.h"
#include "lowering/lower.h"
#include "runtime/session/session.h"
#include "schema/program/file_header.h"
#include "schema/xnn/payload.h"
#include "tools/verify/replay.h"

namespace xg::tools {
namespace {

// A damaged file that is named as a lowered one counts too: the loader's message suits it best.
bool is_lowered(const std::string& path) {
  const MappedFile file = or_throw(MappedFile::open(path));
  const Bytes bytes = file.bytes();
  const Bytes magic = std::as_bytes(std::span(schema::kFileMagic));
  if (bytes.size() >= magic.size() && std::ranges::equal(bytes.first(magic.size()), magic)) return true;
  if (xnn::looks_like_payload(bytes)) return true;
  return path.ends_with(".xnng") && !formats::ZipArchive::looks_like_zip(bytes);
}

}  // namespace

ModelFile::ModelFile(std::string path) : path_(std::move(path)) {
  if (is_lowered(path_)) return;
  const TemporaryPath temporary = or_throw(TemporaryPath::create());
  lowered_size_ = or_throw(lowering::lower(path_, temporary.path())).file_bytes;
  lowered_ = or_throw(temporary.open());
}

runtime::Model::Handle ModelFile::open(const runtime::ModelOptions& options) const {
  return or_throw(lowered_size_ == 0 ? runtime::Model::open(path_, options)
                                     : runtime::Model::open(lowered_.descriptor(), 0, lowered_size_, options));
}

xnng_status ModelFile::open(const xnng_model_options& options, xnng_model** model) const {
  return lowered_size_ == 0 ? xnng_model_open(path_.c_str(), &options, model)
                            : xnng_model_open_descriptor(lowered_.descriptor(), 0, lowered_size_, &options, model);
}

std::vector<formats::Array> ModelFile::sample_inputs() const {
  const formats::SharedBytes file = formats::map_file(path_);
  if (!formats::ZipArchive::looks_like_zip(file.bytes)) {
    fail(Code::kInvalidArgument, path_, " holds no sample inputs (only a .pt2 does); give a .npz or .npy file");
  }
  std::vector<formats::Array> arrays;
  for (const graph::Tensor& sample : importers::read_sample_inputs(file)) {
    const graph::Tensor dense = sample.dense();
    const Bytes bytes = dense.bytes();
    arrays.push_back({cat("arr_", arrays.size()), dense.dtype, dense.sizes, {bytes.begin(), bytes.end()}});
  }
  return arrays;
}

VerifyReport verify_file(const std::string& path, const lowering::CallSource& calls,
                         const lowering::LowerOptions& options, size_t threads) {
  if (!is_lowered(path)) return or_throw(verify(path, calls, options, threads));
  if (calls.count > 0 || options.quantize != lowering::QuantizeScheme::kNone) {
    fail(Code::kInvalidArgument, path, " is lowered already, so there is no reference to compare; verify its .pt2");
  }
  const runtime::Model::Handle model = or_throw(runtime::Model::open(path));
  if (const Status status = model->verify_data(); !status.ok()) return {false, status.within(path).message()};
  // Kernels and XNNPACK check their operands only when a session is made.
  const auto session = or_throw(runtime::Session::create(model, {.threads = threads}));
  const std::optional<VerifyReport> replayed = replay(*session);
  return {!replayed || replayed->passed,
          cat(path, ": the structure is sound, and the checksums match", replayed ? "; " + replayed->text : "")};
}

}  // namespace xg::tools
