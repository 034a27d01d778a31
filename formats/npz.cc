#include "formats/npz.h"

#include <minizip/zip.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/os/atomic_file.h"
#include "formats/npy.h"
#include "formats/zip_archive.h"

namespace xg::formats {
namespace {

constexpr std::string_view kSuffix = ".npy";

// Lets minizip write to an AtomicFile. It only ever seeks back to fill in a header.
class ZipWriter {
 public:
  explicit ZipWriter(const std::string& path) : file_(or_throw(AtomicFile::create(path))) {
    zlib_filefunc64_def io{};
    io.opaque = this;
    io.zopen64_file = [](void* self, const void*, int) { return self; };
    io.zwrite_file = [](void* self, void*, const void* data, uLong size) {
      return static_cast<ZipWriter*>(self)->write({static_cast<const std::byte*>(data), size}) ? size : 0;
    };
    io.ztell64_file = [](void* self, void*) -> ZPOS64_T { return static_cast<ZipWriter*>(self)->position_; };
    io.zseek64_file = [](void* self, void*, ZPOS64_T offset, int origin) -> long {
      static_cast<ZipWriter*>(self)->position_ = offset;
      return origin == ZLIB_FILEFUNC_SEEK_SET ? 0 : -1;
    };
    io.zclose_file = io.zerror_file = [](void*, void*) { return 0; };
    zip_ = zipOpen2_64(path.c_str(), APPEND_STATUS_CREATE, nullptr, &io);
    if (zip_ == nullptr) throw std::bad_alloc();
  }

  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;

  ~ZipWriter() {
    if (zip_ != nullptr) zipClose(zip_, nullptr);
  }

  void add(const std::string& name, std::initializer_list<Bytes> parts) {
    constexpr uLong kUtf8Name = 1U << 11;
    constexpr size_t kChunk = size_t{1} << 30;
    const zip_fileinfo epoch = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    check(zipOpenNewFileInZip4_64(zip_, name.c_str(), &epoch, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                                  /*level=*/0, /*raw=*/0, 0, 0, 0, nullptr, 0, 0, kUtf8Name, /*zip64=*/1));
    for (const Bytes part : parts) {
      for (size_t done = 0; done < part.size(); done += kChunk) {
        check(zipWriteInFileInZip(zip_, &part[done], static_cast<unsigned>(std::min(kChunk, part.size() - done))));
      }
    }
    check(zipCloseFileInZip(zip_));
  }

  void commit() {
    check(zipClose(std::exchange(zip_, nullptr), nullptr));
    or_throw(file_.commit());
  }

 private:
  bool write(Bytes bytes) {
    if (status_.ok()) status_ = position_ == file_.size() ? file_.append(bytes) : file_.overwrite(position_, bytes);
    position_ += bytes.size();
    return status_.ok();
  }

  void check(int result) const {
    or_throw(status_);
    if (result != ZIP_OK) fail(Code::kInternal, "minizip failed with error ", result);
  }

  AtomicFile file_;
  Status status_;
  uint64_t position_ = 0;
  zipFile zip_ = nullptr;
};

std::string entry_name(std::string name, std::set<std::string>& taken) {
  constexpr size_t kLongest = 1000;
  if (name.size() > kLongest) name = "output";
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || letter == '\\' || letter == '\0'; }, '_');
  std::string unique = name;
  for (size_t count = taken.size(); !taken.insert(unique).second; ++count) unique = cat(name, '_', count);
  return cat(unique, kSuffix);
}

}  // namespace

std::vector<Array> parse_arrays(const SharedBytes& file) {
  std::vector<Array> arrays;
  if (looks_like_npy(file.bytes)) {
    arrays.emplace_back(parse_npy(file.bytes)).name = "arr_0";
    return arrays;
  }
  if (!ZipArchive::looks_like_zip(file.bytes)) {
    fail(Code::kInvalidArgument, "it is neither a .npz nor a .npy file; write it with numpy.savez or numpy.save");
  }
  const ZipArchive archive(file);
  for (const std::string& name : archive.names()) {
    if (!name.ends_with(kSuffix)) fail(Code::kInvalidArgument, "it is not a .npz file: it holds '", name, "'");
    arrays.push_back(within(name, [&] { return parse_npy(archive.read(name).bytes); }));
    arrays.back().name = name.substr(0, name.size() - kSuffix.size());
  }
  return arrays;
}

std::vector<Array> read_arrays(const std::string& path) {
  const SharedBytes file = map_file(path);
  return within(path, [&] { return parse_arrays(file); });
}

void write_npz(const std::string& path, std::span<const Array> arrays) {
  ZipWriter writer(path);
  std::set<std::string> taken;
  const auto add = [&](const Array& array) {
    const std::string header = npy_header(array);
    writer.add(entry_name(array.name, taken), {std::as_bytes(std::span(header)), array.data});
  };
  for (const Array& array : arrays) {
    if (array.dtype == DType::kBF16) {
      add(convert(array, DType::kF32));
    } else {
      add(array);
    }
  }
  writer.commit();
}

}  // namespace xg::formats
