// Random graphs, checked after every pass and on the runtime, at several shapes on one session. XG_SEEDS=N tries more.

#include <algorithm>
#include <cstdlib>

#include "graph/compose/control.h"
#include "graph/compose/selection.h"
#include "graph/quantized.h"
#include "test/support/graph_test.h"

namespace xg::testing {
namespace {

using namespace graph;

// Every function here is continuous and keeps values near 1, so that rounding stays small however nodes combine.
class RandomGraph : public GraphTester {
 public:
  explicit RandomGraph(uint32_t seed) : GraphTester(seed), follows_data_(seed % 3 == 2) {
    const Size batch = pick(0, 1) == 0 ? dim("batch", follows_data_ ? 0 : 1, 3, 2) : Size(pick(1, 2));
    const Size height = pick(0, 1) == 0 ? dim("height", 1, 7, 4) : Size(pick(1, 5));
    Value x = random({batch, pick(1, 6), height, pick(1, 5)});
    if (pick(0, 3) == 0) {
      constexpr PortQuantization kSteps = {0.01F, 7, kInt8Range};
      x = dequantize(*this, quantize(*this, x, kSteps), kSteps);
    }
    pool_.push_back(x);
    for (int64_t left = pick(3, 14); left > 0; --left) {
      const Value made = grow(pick(0, 3) == 0 ? any(pool_) : pool_.back());
      if (made != nullptr && made->rank() > 0 && made->rank() <= 7 && is_small(made)) {
        pool_.push_back(made);
      }
    }
  }

  Values outputs() { return {pool_.back(), any(pool_)}; }

 private:
  template <typename T>
  T any(const std::vector<T>& choices) {
    return choices[pick(0, std::ssize(choices) - 1)];
  }

  static bool is_small(Value x) { return element_count(x->shape).highest() < 4000; }

  // An earlier value of this shape, or a constant that broadcasts to it.
  Value partner(Value x) {
    Values alike;
    std::ranges::copy_if(pool_, std::back_inserter(alike), [&](Value other) { return other->shape == x->shape; });
    if (pick(0, 1) == 0) return any(alike);
    Dims sizes;
    for (const Size& size : x->shape) sizes.push_back(size.is_static() && pick(0, 1) == 0 ? size.value() : 1);
    return weights(sizes);
  }

  Value reshaped(Value x, int axis) {
    Shape shape = x->shape;
    if (const std::optional<Size> half = exact_quotient(shape[axis], 2); half && pick(0, 1) == 0) {
      shape[axis] = *half;
      shape.insert(shape.begin() + axis + pick(0, 1), 2);
    } else if (axis > 0 && pick(0, 3) > 0) {
      shape[axis - 1] = shape[axis - 1] * shape[axis];
      shape.erase(shape.begin() + axis);
    } else {
      shape.insert(shape.begin() + axis, 1);
    }
    return reshape(x, shape);
  }

  Value sliced(Value x, int axis) {
    const Size size = x->shape[axis];
    if (!size.is_static()) return pick(0, 1) == 0 || size.lowest() < 1 ? flip(x, axis) : slice(x, axis, size - 1, 1);
    const int64_t start = pick(0, size.value() - 1);
    const int64_t step = pick(1, 2);
    return slice(x, axis, start, pick(1, (size.value() - start + step - 1) / step), step);
  }

  Value windowed(Value x) {
    if (x->rank() != 4 || !x->shape[1].is_static() || (x->shape[2] * x->shape[3]).lowest() < 1) return nullptr;
    const int64_t channels = x->shape[1].value();
    const int64_t size = pick(0, 1) * 2 + 1;
    const Window window = {{size, size}, {pick(1, 2), pick(1, 2)}, {1, 1}, {size / 2, size / 2}, {size / 2, size / 2}};
    const int64_t groups = pick(0, 1) == 0 ? 1 : channels;
    const Value image = permute(x, {0, 2, 3, 1});
    const Value filter = weights({groups * pick(1, 3), size, size, channels / groups}, -0.4, 0.4);
    const Op op = any<Op>(
        {Conv{window, groups}, Conv{window, groups}, ConvTranspose{window, groups}, MaxPool{window}, AvgPool{window}});
    const bool pools = std::holds_alternative<MaxPool>(op) || std::holds_alternative<AvgPool>(op);
    return permute(make(op, {image, pools ? nullptr : filter}), {0, 3, 1, 2});
  }

  Value attended(Value x) {
    if (x->rank() < 2) return nullptr;
    Value scores = binary(Fn::kMultiply, matmul(x, transpose(x, x->rank() - 2, x->rank() - 1)), 0.2);
    if (pick(0, 1) == 0) scores = add(scores, partner_for_new(scores));
    return matmul(make(Normalize{NormalizeOp::kSoftmax, x->rank() - 1}, {scores}), x);
  }
  Value partner_for_new(Value x) {
    pool_.insert(pool_.begin(), x);
    return partner(x);
  }

  // Grows in a body, whose values nothing outside may use.
  Value grown_inside(Value x) {
    const Values outside = pool_;
    pool_.push_back(x);
    const Value grown = grow(x, /*may_branch=*/false);
    pool_ = outside;
    return grown != nullptr && grown->rank() == x->rank() ? grown : x;
  }

  // What decides is an input of its own, so that no rounding can tip it.
  Value by_data(Value x, int axis) {
    const auto chooser = [&](const Shape& shape) { return binary(Fn::kLess, random(shape), 0.0); };
    if (pick(0, 1) == 0)
      return x->shape[axis].is_from_data() ? nullptr
                                           : take(x, axis, compose::true_places(*this, chooser({x->shape[axis]})));
    if (pick(0, 1) == 0) {
      return compose::branch(
          *this, chooser({}), [&] { return Values{grown_inside(x)}; }, [&] { return Values{unary(Fn::kSin, x)}; })[0];
    }
    return compose::scan(*this, x->shape[axis], {}, [&](Value index, const Values&) {
      return compose::Iteration{{}, {grown_inside(unsqueeze(compose::row_at(*this, x, axis, index), 0))}};
    })[0];
  }

  Value grow(Value x, bool may_branch = true) {
    const auto axis = static_cast<int>(pick(0, x->rank() - 1));
    const Size size = x->shape[axis];
    Shape amounts(x->rank(), 0);
    amounts[axis] = pick(1, 2);
    if (follows_data_ && may_branch && pick(0, 2) == 0) return by_data(x, axis);
    const int64_t kind = pick(0, 16);
    if (size.lowest() < 1 && (kind == 10 || kind == 13))
      return reduce(ReduceOp::kSum, binary(Fn::kMultiply, x, 0.3), {axis});
    switch (kind) {
      case 0:
        return unary(any<Fn>({Fn::kAbs, Fn::kNegate, Fn::kTanh, Fn::kSigmoid, Fn::kSilu, Fn::kGelu, Fn::kSin}), x);
      case 1:
      case 2:
        return binary(any<Fn>({Fn::kAdd, Fn::kSubtract, Fn::kMultiply, Fn::kMaximum}), x, partner(x));
      case 3:
        return clamp(x, any<double>({-0.5, -0.1}), any<double>({0.7, INFINITY}));
      case 4:
        return move_axis(x, axis, static_cast<int>(pick(0, x->rank() - 1)));
      case 5:
      case 6:
        return reshaped(x, axis);
      case 7:
        return sliced(x, axis);
      case 8:
        return concat({x, broadcast(partner(x), x->shape)}, axis);
      case 9:
        return pad(x, amounts, amounts, any<double>({0, 0.5}));
      case 10:
        return reduce(any<ReduceOp>({ReduceOp::kMean, ReduceOp::kMaximum}), x, {axis}, pick(0, 1) == 0);
      case 11:
        return make(
            Normalize{any<NormalizeOp>({NormalizeOp::kSoftmax, NormalizeOp::kLayer, NormalizeOp::kRms}), axis, 0.5F},
            {x});
      case 12:
        return x->shape.back().is_static() ? matmul(with_rank(x, std::max(x->rank(), 2)),
                                                    weights({x->shape.back().value(), pick(1, 6)}, -0.5, 0.5))
                                           : nullptr;
      case 13:
        return take(x, axis, weights({pick(1, 3)}, 0, static_cast<double>(size.lowest() - 1), DType::kI64));
      case 14:
        return attended(x);
      default:
        return windowed(x);
    }
  }

  bool follows_data_;
  Values pool_;
};

TEST(RandomGraphs, AgreeWithTheReference) {
  const char* wanted = std::getenv("XG_SEEDS");
  for (uint32_t seed = 0; seed < (wanted != nullptr ? std::stoul(wanted) : 750) && !HasFailure(); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    RandomGraph random(seed);
    random.check(random.outputs(), {.tolerance = 1e-5, .step = 1e-5});
  }
}

}  // namespace
}  // namespace xg::testing
