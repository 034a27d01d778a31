#include "test/runtime/harness.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "base/checked.h"
#include "base/os/paths.h"
#include "base/os/process.h"
#include "base/os/temporary_file.h"
#include "schema/program/container.h"

namespace xg::test {

using fb::BufferKind;

Floats random_floats(size_t count, uint32_t seed) {
  std::minstd_rand random(seed * 7919 + 1);
  Floats values(count);
  for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return values;
}

Array random_array(const Shape& shape, uint32_t seed) {
  return {shape, random_floats(checked_product(shape).value_or(0), seed)};
}

testing::AssertionResult near(const Floats& got, const Floats& wanted, float tolerance) {
  if (got.size() != wanted.size()) return testing::AssertionFailure() << got.size() << " values, not " << wanted.size();
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::fabs(got[i] - wanted[i]) <= tolerance) continue;
    return testing::AssertionFailure() << "value " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

Program::Program() { add_method(); }

void Program::add_method() { program.methods.emplace_back(std::make_unique<fb::MethodT>())->name = "forward"; }

uint32_t Program::size(fb::SizeOp op, int64_t a, int64_t b) {
  method().sizes.emplace_back(op, a, b);
  return static_cast<uint32_t>(method().sizes.size() - 1);
}

std::unique_ptr<fb::Extent> Program::store(Bytes bytes) {
  auto extent = std::make_unique<fb::Extent>(data.size(), bytes.size());
  data.insert(data.end(), bytes.begin(), bytes.end());
  data.resize(round_up(data.size(), schema::kDataAlignment));
  return extent;
}

uint32_t Program::symbol(const std::string& name, uint32_t input, int64_t min, int64_t max, int64_t example) {
  method().symbols.push_back(std::make_unique<fb::SymbolT>(fb::SymbolT{{}, name, min, max, example, input}));
  return size(fb::SizeOp::Symbol, static_cast<int64_t>(method().symbols.size() - 1));
}

fb::OperandT Program::tensor(BufferKind kind, const Dims& sizes, const std::string& name, fb::DType dtype) {
  fb::OperandT operand{{}, static_cast<uint32_t>(method().buffers.size()), sizes, sizes, number(0)};
  uint32_t elements = number(1);
  for (size_t axis = sizes.size(); axis-- > 0;) {
    operand.strides[axis] = elements;
    const fb::SizeExpression a = method().sizes[elements];
    const fb::SizeExpression b = method().sizes[sizes[axis]];
    const bool known = a.op() == fb::SizeOp::Constant && b.op() == fb::SizeOp::Constant;
    elements = known ? number(a.a() * b.a()) : size(fb::SizeOp::Multiply, elements, sizes[axis]);
  }
  fb::BufferT& buffer = *method().buffers.emplace_back(std::make_unique<fb::BufferT>());
  buffer.kind = kind;
  buffer.dtype = dtype;
  buffer.elements = elements;
  if (kind == BufferKind::Input || kind == BufferKind::Output) {
    fb::PortT& port =
        *(kind == BufferKind::Input ? method().inputs : method().outputs).emplace_back(std::make_unique<fb::PortT>());
    port.name = name;
    port.buffer = operand.buffer;
    port.shape = sizes;
  }
  return operand;
}

fb::StepT& Program::step(const std::vector<fb::OperandT>& inputs, const std::vector<fb::OperandT>& outputs) {
  fb::StepT& step = *method().steps.emplace_back(std::make_unique<fb::StepT>());
  for (const fb::OperandT& input : inputs) step.inputs.push_back(std::make_unique<fb::OperandT>(input));
  for (const fb::OperandT& output : outputs) step.outputs.push_back(std::make_unique<fb::OperandT>(output));
  return step;
}

fb::DelegateT& Program::delegate(const XnnBuilder& graph, const std::vector<fb::OperandT>& inputs,
                                 const std::vector<fb::OperandT>& outputs) {
  fb::WorkUnion& work = step(inputs, outputs).work;
  work.Set(fb::DelegateT());
  work.AsDelegate()->payload = store(graph.payload());
  return *work.AsDelegate();
}

File Program::file() const {
  flatbuffers::FlatBufferBuilder builder;
  fb::FinishProgramBuffer(builder, fb::Program::Pack(builder, &program));
  const Bytes packed = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  const schema::FileHeader header{.format_version = format_version,
                                  .data_offset = sizeof header,
                                  .data_size = data.size(),
                                  .program_offset = sizeof header + data.size(),
                                  .program_size = packed.size(),
                                  .data_checksum = schema::checksum(data),
                                  .program_checksum = schema::checksum(packed)};
  File file;
  for (const Bytes part : {Bytes(std::as_bytes(std::span(&header, 1))), Bytes(data), packed}) {
    file.insert(file.end(), part.begin(), part.end());
  }
  file.resize(file.size() + kSpareBytes);
  return file;
}

Program linear_layers(uint32_t width, int layers, uint32_t seed) {
  Program p;
  const Dims shape = {p.symbol("rows", 0, 0, 64, 2), p.number(width)};
  fb::OperandT x = p.tensor(BufferKind::Input, shape, "x");
  for (int layer = 0; layer < layers; ++layer) {
    XnnBuilder b;
    const uint32_t input = b.input({2, width});
    b.output(b.linear(input, b.named({width, width}, "w")));
    b.bound_last_node(0, INFINITY);
    const fb::OperandT y = p.tensor(layer + 1 == layers ? BufferKind::Output : BufferKind::Scratch, shape, "y");
    auto& weights = *p.delegate(b, {x}, {y}).constants.emplace_back(std::make_unique<fb::DelegateConstantT>());
    const Floats values = random_floats(size_t{width} * width, seed + layer);
    weights.key = "w";
    weights.data = p.store(std::as_bytes(std::span(values)));
    x = y;
  }
  return p;
}

Program row_store() {
  Program p;
  const uint32_t rows = p.symbol("rows", 0, 0, 64, 2);
  const uint32_t zero = p.number(0);
  const uint32_t one = p.number(1);
  const uint32_t four = p.number(4);
  const uint32_t eight = p.number(8);
  const fb::OperandT x = p.tensor(BufferKind::Input, {rows, four}, "x");
  const fb::OperandT at = p.tensor(BufferKind::Input, {rows}, "at", fb::DType::I64);
  const fb::OperandT column = p.tensor(BufferKind::Input, {eight}, "column", fb::DType::I64);
  const fb::OperandT two = p.tensor(BufferKind::Constant, {one});
  p.method().buffers.back()->data = p.store(std::as_bytes(std::span<const float>(Floats{2})));
  const fb::OperandT doubled = p.tensor(BufferKind::Scratch, {rows, four});
  const fb::OperandT state = p.tensor(BufferKind::State, {eight, four});

  XnnBuilder b;
  const uint32_t input = b.input({2, 4});
  b.output(b.binary(Kind::XNNMultiply, input, b.input({1})));
  p.delegate(b, {x, two}, {doubled});
  p.step({{{}, at.buffer, {four, rows}, {zero, one}, zero}, {{}, doubled.buffer, {four, rows}, {one, four}, zero}},
         {{{}, state.buffer, {four, eight}, {one, four}, zero}})
      .work.Set(fb::ScatterT());
  p.step({state, column}, {p.tensor(BufferKind::Output, {eight}, "y")}).work.Set(fb::GatherT());
  return p;
}

Result<runtime::Model::Handle> open(const File& file, const runtime::ModelOptions& options) {
  return runtime::Model::open(Bytes(file), options);
}

std::unique_ptr<runtime::Session> start(const File& file, size_t threads, const runtime::ModelOptions& options) {
  return must(runtime::Session::create(must(open(file, options)), {.threads = threads}));
}

Status set(runtime::Session& session, size_t input, const Array& array) {
  return session.set_input(input, DType::kF32, array.shape, std::as_bytes(std::span(array.values)));
}

Status set_indices(runtime::Session& session, size_t input, const Shape& indices) {
  return session.set_input(input, DType::kI64, Shape{std::ssize(indices)}, std::as_bytes(std::span(indices)));
}

Array output(const runtime::Session& session, size_t index) {
  const runtime::TensorView view = must(session.output(index));
  return {{view.shape().begin(), view.shape().end()}, {view.as<float>(), view.as<float>() + view.elements()}};
}

Array run(runtime::Session& session, const std::vector<Array>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(succeeds(set(session, i, inputs[i])));
  const Status status = session.run();
  EXPECT_TRUE(succeeds(status));
  return status.ok() ? output(session) : Array();
}

// Its name is not ASCII, as a user's may not be.
TemporaryFolder::TemporaryFolder() : path_(testing::TempDir() + unused_name() + "-模型é") {
  std::filesystem::create_directory(path_of(path_));
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path_of(path_)); }

std::string TemporaryFolder::write(const std::string& name, Bytes bytes) const {
  std::string path = path_ + "/" + name;
  std::ofstream(path_of(path), std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return path;
}

bool can_measure_memory() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__linux__) || !defined(__x86_64__)
  return false;
#elif defined(__has_feature)
  if (__has_feature(address_sanitizer)) return false;
  return !__has_feature(thread_sanitizer);
#else
  return true;
#endif
}

int64_t resident_bytes() { return static_cast<int64_t>(xg::resident_bytes()); }

}  // namespace xg::test
