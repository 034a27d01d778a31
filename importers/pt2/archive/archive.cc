#include "importers/pt2/archive/archive.h"

#include <algorithm>

#include "base/checked.h"
#include "base/error.h"
#include "formats/byte_cursor.h"
#include "importers/foreign_files.h"

namespace xg::importers::pt2 {
namespace {

constexpr std::string_view kHowToExport = "write it with torch.export.save(torch.export.export(model, inputs), path)";
constexpr std::string_view kExportAgain = "export it again with PyTorch 2.9 to 2.14";

[[noreturn]] void reject_as(std::string_view what, std::string_view advice = kHowToExport) {
  fail(Code::kInvalidModel, "this is not a .pt2 archive, but ", what, "; ", advice);
}

const formats::SharedBytes& require_zip(const formats::SharedBytes& file) {
  if (formats::ZipArchive::looks_like_zip(file.bytes)) return file;
  if (const std::optional<ForeignFile> other = foreign_file(file.bytes)) {
    reject_as(other->what, other->advice.empty() ? kHowToExport : other->advice);
  }
  fail(Code::kInvalidModel, "this is not a .pt2 archive, for it is not a zip file; ", kHowToExport);
}

void reject_other_zips(const formats::ZipArchive& zip, const std::string& folder) {
  if (zip.contains(folder + "archive_format")) return;
  if (zip.contains(folder + "constants.pkl")) reject_as("a TorchScript file from torch.jit.save");
  if (zip.contains(folder + "data.pkl")) reject_as("a checkpoint from torch.save, which holds no graph");
  if (zip.contains(folder + "serialized_exported_program.json")) {
    refuse("this archive is from PyTorch 2.7 or earlier; ", kExportAgain);
  }
  const bool has_arrays = !zip.names().empty() && zip.names().front().ends_with(".npy");
  reject_as(has_arrays ? "a NumPy .npz file" : "some other zip file");
}

std::vector<std::string> list_programs(const formats::ZipArchive& zip, const std::string& folder) {
  reject_other_zips(zip, folder);
  const std::string prefix = folder + "models/";
  constexpr std::string_view kSuffix = ".json";
  std::vector<std::string> models;
  for (const std::string& name : zip.names()) {
    if (name.starts_with(prefix) && name.ends_with(kSuffix)) {
      models.push_back(name.substr(prefix.size(), name.size() - prefix.size() - kSuffix.size()));
    }
  }
  if (models.empty())
    refuse("the archive holds no exported program, as is so for an AOTInductor package; ", kHowToExport);
  return models;
}

}  // namespace

std::vector<std::string> Archive::program_names(const formats::SharedBytes& file) {
  const formats::ZipArchive zip(require_zip(file));
  return list_programs(zip, top_folder(zip));
}

Archive::Archive(const formats::SharedBytes& file, std::string program)
    : zip_(require_zip(file)), folder_(top_folder(zip_)), model_(std::move(program)) {
  const std::vector<std::string> names = list_programs(zip_, folder_);
  if (model_.empty() && names.size() > 1) {
    refuse("the archive holds several programs (", join(names, ", "),
           "), and this takes one; save each to its own file");
  }
  if (model_.empty()) model_ = names.front();
  if (zip_.contains(folder_ + "byteorder") && formats::as_text(zip_.read(folder_ + "byteorder").bytes) != "little") {
    refuse("the archive was saved on a big-endian machine; export it again on a little-endian one");
  }
  if (zip_.contains(cat(folder_, "data/weights/", model_, ".pt"))) {
    refuse("this archive holds its weights as PyTorch 2.8 wrote them; ", kExportAgain);
  }
  read_config("weights");
  read_config("constants");
}

void Archive::read_config(const std::string& kind) {
  const std::string folder = cat(folder_, "data/", kind, '/');
  const std::string name = cat(folder, model_, '_', kind, "_config.json");
  const Json config = Json::parse(formats::as_text(zip_.read(name).bytes), name);
  for (const auto& [key, item] : config["config"].fields()) {
    Weight weight{folder + item["path_name"].text(), item["use_pickle"].boolean()};
    if (const Json* meta = item.find("tensor_meta")) weight.meta = TensorMeta::from_json(*meta);
    weights_.emplace(key, std::move(weight));
  }
}

Program Archive::read_program() const {
  return Program::parse(formats::as_text(zip_.read(cat(folder_, "models/", model_, ".json")).bytes));
}

std::vector<SavedObject> Archive::read_sample_leaves() const {
  const std::string name = cat(folder_, "data/sample_inputs/", model_, ".pt");
  const formats::SharedBytes saved = zip_.contains(name) ? zip_.read(name) : formats::SharedBytes();
  if (saved.bytes.empty()) fail(Code::kInvalidArgument, "the archive holds no sample inputs");
  return SavedObject(saved).leaves();
}

const Weight& Archive::weight(const std::string& name) const {
  const auto found = weights_.find(name);
  XG_REQUIRE(found != weights_.end(), "the archive lacks the weight ", name);
  return found->second;
}

const formats::SharedBytes& Archive::content(const Weight& weight) {
  if (!contents_.contains(weight.entry)) contents_.emplace(weight.entry, zip_.read(weight.entry));
  return contents_.at(weight.entry);
}

graph::Tensor Archive::read_raw(const std::string& name) {
  const Weight& found = weight(name);
  XG_REQUIRE(found.meta, "the archive does not describe the weight ", name);
  const TensorMeta& meta = *found.meta;
  graph::Dims sizes = meta.example_sizes();
  graph::Dims strides = meta.strides;
  const auto in_parts = [&](int64_t elements) {
    return checked_mul(elements, int64_t{meta.is_complex ? 2 : 1}).value_or(-1);
  };
  std::ranges::transform(strides, strides.begin(), in_parts);
  if (meta.is_complex) {
    sizes.push_back(2);
    strides.push_back(1);
  }
  return view_of_storage(content(found), meta.dtype(), sizes, strides, in_parts(meta.offset), cat("the weight ", name));
}

SavedObject Archive::read_pickled(const std::string& name) { return SavedObject(content(weight(name))); }

}  // namespace xg::importers::pt2
