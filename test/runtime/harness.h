#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/session/session.h"
#include "schema/program/file_header.h"
#include "schema/program/program_generated.h"
#include "test/schema/status_matchers.h"
#include "test/schema/xnn_builder.h"

namespace xg::test {

using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;
using File = std::vector<std::byte>;

struct Array {
  Shape shape;
  Floats values;

  bool operator==(const Array&) const = default;
};

// From -1 to 1.
#if defined(_WIN32) || defined(__EMSCRIPTEN__)
constexpr bool kIsUnix = false;
#else
constexpr bool kIsUnix = true;
#endif

Floats random_floats(size_t count, uint32_t seed);
Array random_array(const Shape& shape, uint32_t seed = 1);

testing::AssertionResult near(const Floats& got, const Floats& wanted, float tolerance = 1e-5F);

// A program and its data, open to damage before it becomes a file with correct checksums.
struct Program {
  fb::ProgramT program;
  File data;
  uint32_t format_version = schema::kFormatVersion;

  Program();
  void add_method();
  // The last, which is the one that the functions below add to.
  fb::MethodT& method() { return *program.methods.back(); }

  uint32_t size(fb::SizeOp op, int64_t a, int64_t b = 0);
  uint32_t number(int64_t value) { return size(fb::SizeOp::Constant, value); }
  std::unique_ptr<fb::Extent> store(Bytes bytes);
  // Of axis 0 of an input.
  uint32_t symbol(const std::string& name, uint32_t input, int64_t min, int64_t max, int64_t example);
  // A new buffer, as a dense operand. An input or output gets its port.
  fb::OperandT tensor(fb::BufferKind kind, const Dims& sizes, const std::string& name = "",
                      fb::DType dtype = fb::DType::F32);
  fb::StepT& step(const std::vector<fb::OperandT>& inputs, const std::vector<fb::OperandT>& outputs);
  fb::DelegateT& delegate(const XnnBuilder& graph, const std::vector<fb::OperandT>& inputs,
                          const std::vector<fb::OperandT>& outputs);

  File file() const;
};

// y = relu(x x transpose(w)) through `layers` steps of their own weights, with x [rows, width] and up to 64 rows.
Program linear_layers(uint32_t width, int layers, uint32_t seed = 1);

// Every kind of memory in one program. It takes x [rows, 4] and at [rows] (int64), with up to 64 rows, writes
// 2 * x into those rows of a state [8, 4], gathers its column `column` (int64 [8]) and returns that.
Program row_store();

// The file must outlive the result.
Result<runtime::Model::Handle> open(const File& file, const runtime::ModelOptions& options = {});
std::unique_ptr<runtime::Session> start(const File& file, size_t threads = 1,
                                        const runtime::ModelOptions& options = {});

Status set(runtime::Session& session, size_t input, const Array& array);
Status set_indices(runtime::Session& session, size_t input, const Shape& indices);
Array output(const runtime::Session& session, size_t index = 0);
// Returns the first output, and fails the test if there is none.
Array run(runtime::Session& session, const std::vector<Array>& inputs);

// A folder that is removed with all in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string write(const std::string& name, Bytes bytes) const;

 private:
  std::string path_;
};

// Whether sizes of resident memory mean anything here: not under a sanitizer or an emulator.
bool can_measure_memory();
int64_t resident_bytes();

}  // namespace xg::test
