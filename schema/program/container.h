#pragma once

#include <cstdint>
#include <functional>

#include "base/os/mapped_file.h"
#include "base/status.h"
#include "schema/program/file_header.h"

namespace xg::fb {
struct Extent;
struct Method;
struct Program;
}  // namespace xg::fb

namespace xg::schema {

// A .xnng file whose header, FlatBuffer and indices are sound. Its XNNGraphs, and whatever depends on sizes, are
// checked by those who use them.
struct Container {
  FileHeader header;
  Bytes data;
  const fb::Program* program = nullptr;

  Bytes bytes_of(const fb::Extent& extent) const;
};

uint64_t checksum(Bytes bytes);
// The same of bytes that may lie in a mapped file, whose pages it does not touch.
Result<uint64_t> checksum(const MappedFile& file, Bytes bytes);

// The result points into `file`, which must be aligned to 8, or into the copy of the program that `keep` makes.
Result<Container> parse_container(Bytes file, const std::function<Result<Bytes>(Bytes program)>& keep = nullptr);

// Checks every index, enum and extent of a method that has passed the FlatBuffers verifier.
Status validate_method(const fb::Method& method, uint64_t data_size);

}  // namespace xg::schema
