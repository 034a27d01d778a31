#include "importers/foreign_files.h"

#include <algorithm>
#include <cctype>

#include "formats/byte_cursor.h"

namespace xg::importers {

std::optional<ForeignFile> foreign_file(Bytes file) {
  const std::string_view head = formats::as_text(file).substr(0, 256);
  const auto holds_at = [&](size_t offset, std::string_view magic) {
    return head.size() > offset && head.substr(offset).starts_with(magic);
  };
  const auto is_text = [](unsigned char letter) { return letter >= ' ' || std::isspace(letter) != 0; };
  if (head.empty()) return {{"an empty file (0 bytes)"}};
  if (head.starts_with("version https://git-lfs")) return {{"a Git LFS pointer", "fetch the file with `git lfs pull`"}};
  if (head.starts_with("GGUF")) return {{"a GGUF file"}};
  if (head.starts_with("\x93NUMPY")) return {{"a NumPy array"}};
  if (head.starts_with("\x1F\x8B")) return {{"a gzip file", "unpack it first"}};
  if (head.starts_with("\x80\x02")) return {{"a pickle, such as a checkpoint from an early torch.save"}};
  if (holds_at(4, "TFL3")) return {{"a TensorFlow Lite model"}};
  if (holds_at(4, "ORTM"))
    return {{"a model in ONNX Runtime's own format", "give the .onnx file that it was made from"}};
  if (holds_at(8, "{\"") && head[7] == '\0') return {{"a safetensors file, which holds only weights"}};
  if (!std::ranges::all_of(head, is_text)) return std::nullopt;
  return {{head[0] == '<' ? "an HTML or XML text file" : "a text file", "if it was downloaded, the download failed"}};
}

}  // namespace xg::importers
