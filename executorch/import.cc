#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/checked.h"
#include "base/error.h"
#include "base/limits.h"
#include "executorch/pte.h"
#include "executorch/pte_file.h"
#include "executorch/scalar_types.h"
#include "schema/program/method_builder.h"
#include "schema/require.h"
#include "schema/xnn/validator.h"
#include "schema/xnn/xnn_graph_generated.h"
#include "serializer/program_writer.h"

namespace xg::executorch {
namespace {

using Indices = flatbuffers::Vector<int32_t>;

// Tables may share their parts, so a file's size does not limit the work that it asks for.
constexpr uint64_t kMaxWork = 4 * kMaxNodes;

template <typename Vector>
const auto& entry_at(const Vector* entries, int32_t index, std::string_view noun) {
  XG_REQUIRE(index >= 0 && static_cast<uint32_t>(index) < length(entries), noun, " ", index, " does not exist");
  return *entries->Get(index);
}

std::span<const int32_t> span_of(const Indices* indices) {
  return indices == nullptr ? std::span<const int32_t>() : std::span(indices->data(), indices->size());
}

std::vector<const et::Instruction*> instructions_of(const et::Method& method) {
  std::vector<const et::Instruction*> instructions;
  for (uint32_t i = 0; i < length(method.chains()); ++i) {
    const auto* listed = method.chains()->Get(i)->instructions();
    if (listed != nullptr) instructions.insert(instructions.end(), listed->begin(), listed->end());
    if (instructions.size() > kMaxNodes) refuse("it has more than ", kMaxNodes, " instructions");
  }
  return instructions;
}

// `forward`, or else the only method that computes. The others return constants that describe the model.
const et::Method& choose_method(const et::Program& program) {
  std::vector<const et::Method*> computing;
  std::vector<std::string> names;
  for (uint32_t i = 0; i < length(program.methods()); ++i) {
    const et::Method& method = *program.methods()->Get(i);
    if (text_of(method.name()) == "forward") return method;
    if (instructions_of(method).empty()) continue;
    computing.push_back(&method);
    if (names.size() < 16) names.push_back(printable(text_of(method.name())));
  }
  XG_REQUIRE(!computing.empty(), "it has no method");
  if (computing.size() > 1) refuse("it has no method named forward, but several others: ", join(names, ", "));
  return *computing[0];
}

// The method's calls of XNNPACK. Refuses a method that does anything else.
std::vector<const et::Call*> delegate_calls(const et::Method& method) {
  std::vector<const et::Call*> calls;
  std::set<const et::Operator*> operators;
  std::set<std::string_view> backends;
  std::set<std::string> others;
  for (const et::Instruction* instruction : instructions_of(method)) {
    if (const et::Call* kernel = instruction->action_as_KernelCall()) {
      operators.insert(&entry_at(method.operators(), kernel->callee(), "operator"));
    } else if (const et::Call* call = instruction->action_as_DelegateCall()) {
      backends.insert(text_of(entry_at(method.delegates(), call->callee(), "delegate").backend()));
      calls.push_back(call);
    } else {
      others.insert("control flow");
    }
  }
  backends.erase(kXnnpackBackend);
  for (const std::string_view backend : backends) others.insert(cat("the backend ", printable(backend)));
  for (const et::Operator* op : operators) {
    const std::string_view overload = text_of(op->overload());
    others.insert(printable(cat(text_of(op->name()), overload.empty() ? "" : ".", overload)));
  }
  if (!others.empty()) {
    refuse("it is not fully delegated to XNNPACK: it also uses ", join(std::vector(others.begin(), others.end()), ", "),
           ". The .pt2 that it was made from can be lowered instead");
  }
  return calls;
}

// What the file says of a tensor.
struct Declared {
  const et::Tensor* table = nullptr;
  DType dtype = DType::kF32;
  std::vector<int64_t> sizes;
  std::vector<size_t> order;  // The axes in memory, outermost first.
  int64_t elements = 0;

  bool is_dynamic() const { return table->dynamism() != et::Dynamism::Static; }
  bool is_row_major() const { return std::ranges::is_sorted(order); }

  std::vector<schema::Size> shape_in_memory() const {
    std::vector<schema::Size> shape;
    for (const size_t axis : order) shape.emplace_back(sizes[axis]);
    return shape;
  }
};

Declared read_tensor(const et::Tensor& table) {
  const auto* type = std::ranges::find(kScalarTypes, table.scalar_type());
  if (type == kScalarTypes.end()) refuse("a tensor has the scalar type ", static_cast<int>(table.scalar_type()));
  if (length(table.sizes()) > kMaxRank) refuse("a tensor has more than ", kMaxRank, " axes");
  if (table.storage_offset() != 0) refuse("a tensor has a storage offset");
  if (table.dynamism() != et::Dynamism::Static && table.dynamism() != et::Dynamism::Bounded) {
    refuse("a tensor's shape is unbounded");
  }
  const std::span<const int32_t> sizes = span_of(table.sizes());
  Declared tensor{&table, static_cast<DType>(type - kScalarTypes.begin()), {sizes.begin(), sizes.end()}};
  tensor.elements = checked_product(tensor.sizes).value_or(INT64_MAX);
  XG_REQUIRE(tensor.elements <= kMaxTensorBytes, "a tensor has the shape ", std::span<const int64_t>(tensor.sizes));
  std::vector<size_t> axes(sizes.size());
  std::iota(axes.begin(), axes.end(), 0);
  XG_REQUIRE(length(table.dim_order()) == axes.size(), "a tensor's dim_order does not suit its rank");
  if (!axes.empty()) tensor.order.assign(table.dim_order()->begin(), table.dim_order()->end());
  XG_REQUIRE(std::ranges::is_permutation(tensor.order, axes), "a tensor's dim_order is no permutation");
  return tensor;
}

std::vector<int64_t> example_sizes(const schema::Tensor& tensor) {
  std::vector<int64_t> sizes;
  for (const schema::Size& size : tensor.shape) sizes.push_back(size.example);
  return sizes;
}

// Whether the tensor's memory can be read with the declared shape.
bool can_view_as(const schema::Tensor& tensor, const Declared& declared) {
  return tensor.dtype == declared.dtype && checked_product(example_sizes(tensor)) == declared.elements &&
         std::ranges::all_of(tensor.shape, [](const schema::Size& size) { return size.builder == nullptr; });
}

class Importer {
 public:
  Importer(const std::string& path, AtomicFile& file)
      : pte_(path), method_(choose_method(pte_.program())), writer_(file) {}

  serializer::Written run() {
    const std::vector<const et::Call*> calls = delegate_calls(method_);
    count_work(uint64_t{length(method_.inputs())} + length(method_.outputs()));
    add_inputs();
    for (size_t i = 0; i < calls.size(); ++i) {
      try {
        add_call(*calls[i]);
      } catch (const Error& error) {
        // At this point there is no caller to blame for a shape.
        fail(error.code() == Code::kInvalidArgument ? Code::kUnsupported : error.code(), "delegate call ", i, ": ",
             error.what());
      }
    }
    add_outputs();
    fb::ProgramT program = builder_.finish();
    for (const auto& step : program.methods[0]->steps) {
      if (step->work.type == fb::Work::Delegate) continue;
      ++written_.kernels[step->work.type == fb::Work::Copy ? "copy" : "map"][step->reason];
      ++written_.kernel_steps;
    }
    written_.delegate_steps = calls.size();
    writer_.finish(std::move(program));
    return written_;
  }

 private:
  using Address = std::array<uint32_t, 3>;

  static Address address_of(const et::Allocation& allocation) {
    return {allocation.memory_id(), allocation.offset_high(), allocation.offset_low()};
  }

  void count_work(uint64_t amount) {
    work_ += amount;
    if (work_ > kMaxWork) refuse("its calls have more than ", kMaxWork, " values and nodes");
  }

  const et::Value& value_at(int32_t index) const { return entry_at(method_.values(), index, "value"); }

  Declared tensor_at(int32_t index) const {
    const et::Tensor* table = value_at(index).content_as_Tensor();
    if (table == nullptr) refuse("value ", index, " is no tensor");
    return read_tensor(*table);
  }

  fb::Extent store(Bytes bytes) {
    const auto [entry, is_new] = stored_.try_emplace({bytes.data(), bytes.size()});
    if (is_new) {
      entry->second = writer_.add(bytes);
      pte_.release(bytes);
    }
    return entry->second;
  }

  void define(int32_t index, const Declared& declared, const schema::Tensor& tensor) {
    if (!tensors_.emplace(index, tensor).second) refuse("it changes value ", index, " in place");
    if (declared.table->allocation() != nullptr) last_written_[address_of(*declared.table->allocation())] = tensor;
  }

  schema::Tensor add_constant(int32_t index, const Declared& declared) {
    const et::TensorSource* source = declared.table->source();
    const bool is_external = source != nullptr && source->is_external();
    XG_REQUIRE(is_external || declared.table->constant() != 0 || declared.elements == 0, "value ", index,
               " is read before it is computed");
    const uint64_t size = static_cast<uint64_t>(declared.elements) * size_of(declared.dtype);
    Bytes bytes;
    if (size > 0) {
      bytes = is_external ? pte_.named_data(text_of(source->name())) : pte_.constant(declared.table->constant(), size);
    }
    XG_REQUIRE(bytes.size() == size, "value ", index, " needs ", size, " bytes, but its data has ", bytes.size());
    return builder_.add_constant(declared.dtype, declared.shape_in_memory(), store(bytes));
  }

  // A static view has no instruction: it is a second value, planned at the address of the first.
  schema::Tensor find_viewed(int32_t index, const Declared& declared) const {
    const auto found = last_written_.find(address_of(*declared.table->allocation()));
    if (found == last_written_.end() || declared.table->constant() != 0) {
      refuse("value ", index, " is mutable state. The .pt2 that the file was made from can be lowered instead");
    }
    XG_REQUIRE(can_view_as(found->second, declared), "value ", index, " is read before it is computed");
    return {found->second.buffer, declared.dtype, declared.shape_in_memory()};
  }

  // With its axes in the order of memory.
  schema::Tensor read(int32_t index) {
    if (const auto found = tensors_.find(index); found != tensors_.end()) return found->second;
    const Declared declared = tensor_at(index);
    const bool is_planned = declared.table->allocation() != nullptr && declared.elements > 0;
    return tensors_[index] = is_planned ? find_viewed(index, declared) : add_constant(index, declared);
  }

  void add_inputs() {
    for (size_t ports = 0; const int32_t index : span_of(method_.inputs())) {
      // Any other argument was fixed by the export.
      if (value_at(index).content_type() != et::Content::Tensor) continue;
      const Declared declared = tensor_at(index);
      const std::span<const int64_t> limits = declared.is_dynamic() ? declared.sizes : std::span<const int64_t>();
      const schema::Tensor input =
          or_throw(builder_.add_input(cat("input", ports++), declared.dtype, declared.sizes, limits));
      define(index, declared, declared.is_row_major() ? input : builder_.add_permuted_copy(input, declared.order));
    }
  }

  void add_outputs() {
    for (size_t ports = 0; const int32_t index : span_of(method_.outputs())) {
      if (value_at(index).content_type() == et::Content::Null) continue;
      const Declared declared = tensor_at(index);
      schema::Tensor tensor = read(index);
      if (!declared.is_row_major() || !builder_.is_scratch(tensor)) {
        std::vector<size_t> inverse(declared.order.size());
        for (size_t axis = 0; axis < inverse.size(); ++axis) inverse[declared.order[axis]] = axis;
        tensor = builder_.add_permuted_copy(tensor, inverse);
      }
      builder_.add_output(cat("output", ports++), tensor);
    }
  }

  void define_result(int32_t index, schema::Tensor result) {
    const Declared declared = tensor_at(index);
    if (declared.dtype == DType::kI64 && result.dtype == DType::kI32) result = builder_.add_cast(result, DType::kI64);
    // An XNNGraph declares a scalar as [1].
    if (result.shape.size() != declared.sizes.size() && can_view_as(result, declared)) {
      result.shape = declared.shape_in_memory();
    }
    const std::vector<int64_t> sizes = example_sizes(result);
    const bool shape_fits = std::ranges::equal(sizes, declared.order, [&](int64_t size, size_t axis) {
      return declared.is_dynamic() || size == declared.sizes[axis];
    });
    XG_REQUIRE(shape_fits && result.dtype == declared.dtype, "its XNNGraph gives ", name_of(result.dtype), " ",
               std::span<const int64_t>(sizes), " for a tensor that is ", name_of(declared.dtype), " ",
               std::span<const int64_t>(declared.sizes));
    define(index, declared, result);
  }

  // `named` receives the data that the XNNGraph names.
  xnn::CheckedGraph check_payload(Bytes bytes, std::map<std::string_view, Bytes>& named) {
    // The validator is built without exceptions, so none may pass through it.
    Status lookup;
    const auto find = [&](std::string_view key) -> std::optional<xnn::Constant> {
      const Result<Bytes> data = catching([&] { return named[key] = pte_.named_data(key); });
      lookup = data.status();
      return data.ok() ? std::optional(xnn::Constant{data->size(), data->data()}) : std::nullopt;
    };
    Result<xnn::CheckedGraph> graph = xnn::validate(or_throw(xnn::parse_payload(bytes)), find);
    or_throw(lookup);
    return or_throw(std::move(graph));
  }

  void add_call(const et::Call& call) {
    const Bytes bytes = pte_.payload(*method_.delegates()->Get(call.callee()));
    std::map<std::string_view, Bytes> named;
    const xnn::CheckedGraph graph = check_payload(bytes, named);
    const std::span<const int32_t> arguments = span_of(call.arguments());
    XG_REQUIRE(arguments.size() == graph.externals.size(), "it has ", arguments.size(),
               " arguments, but its XNNGraph takes ", graph.externals.size());
    count_work(arguments.size() + graph.values.size() + graph.constants.size() + graph.nodes.size() + graph.dead_nodes);

    std::vector<schema::Tensor> inputs;
    for (const uint32_t value : graph.externals) {
      if (value != xnn::kNoId && graph.values[value].is_output()) break;
      inputs.push_back(value == xnn::kNoId ? builder_.add_constant(DType::kF32, {schema::Size(0)}, {0, 0})
                                           : read(arguments[inputs.size()]));
    }
    fb::DelegateT delegate;
    delegate.payload = std::make_unique<fb::Extent>(store(bytes));
    for (const auto& [key, data] : named) {
      fb::DelegateConstantT& constant = *delegate.constants.emplace_back(std::make_unique<fb::DelegateConstantT>());
      constant.key = key;
      constant.data = std::make_unique<fb::Extent>(store(data));
    }
    const std::vector<schema::Tensor> results = or_throw(builder_.add_delegate(graph, std::move(delegate), inputs));
    for (size_t i = 0; i < results.size(); ++i) define_result(arguments[inputs.size() + i], results[i]);
    for (const xnn::Node& node : graph.nodes) ++written_.delegated[EnumNameXNodeUnion(node.kind)];
  }

  PteFile pte_;
  const et::Method& method_;
  serializer::ProgramWriter writer_;
  schema::MethodBuilder builder_;
  std::map<int32_t, schema::Tensor> tensors_;  // By value.
  std::map<Address, schema::Tensor> last_written_;
  std::map<std::pair<const std::byte*, size_t>, fb::Extent> stored_;
  uint64_t work_ = 0;
  serializer::Written written_;
};

}  // namespace

serializer::Written import_pte(const std::string& path, AtomicFile& file) { return Importer(path, file).run(); }

}  // namespace xg::executorch
