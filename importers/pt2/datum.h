#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/compose/shapes.h"
#include "importers/pt2/alias.h"
#include "importers/pt2/archive/program.h"
#include "importers/pt2/archive/saved_object.h"

namespace xg::importers::pt2 {

using namespace graph::compose;
using graph::Axes;
using graph::Builder;
using graph::Fn;
using graph::ReduceOp;
using graph::Shape;
using graph::Size;
using graph::Value;
using graph::Values;

// A 16-bit float is only a tensor's logical dtype: the value that stands for it is float32.
constexpr DType compute_dtype(DType logical) { return is_half(logical) ? DType::kF32 : logical; }

// A Python value while a program is translated.
struct Datum {
  enum class Kind : uint8_t {
    kNone,
    kBool,
    kInteger,
    kFloat,
    kText,
    kTensor,
    kComplex,  // A tensor or a number. Its items are the real and the imaginary part.
    kList,
    kGraph,
    kSubclass,  // A weight that wraps other tensors.
    kUnknown,   // The result of a refused node.
  };

  Kind kind = Kind::kNone;
  Size size;                         // Of a bool or an integer.
  double real = 0;                   // Of a float.
  Value computed = nullptr;          // In their place, a number known only at run time, with rank 0.
  const SavedSize* saved = nullptr;  // What the export calls such an integer.
  std::string text;
  Alias alias;
  const TensorMeta* meta = nullptr;  // Of a tensor.
  std::vector<Datum> items;
  const ExportedGraph* graph = nullptr;
  std::shared_ptr<const SavedObject> subclass;

  bool is_number() const { return kind == Kind::kBool || kind == Kind::kInteger || kind == Kind::kFloat; }
};

}  // namespace xg::importers::pt2
