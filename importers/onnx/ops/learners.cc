// Classical models and their preprocessing, as scikit-learn, XGBoost and LightGBM are exported.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/limits.h"
#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/selection.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

using Numbers = std::vector<double>;

Value table_of(Call& c, const Numbers& numbers, DType dtype = DType::kF32) {
  return c.constant(graph::Tensor::from_floats(dtype, {std::ssize(numbers)}, numbers));
}

Value rows_of_features(Call& c) { return c.with_rank(c.cast(c.at(0), DType::kF32), 2); }

Value transformed_scores(Call& c, Value scores) {
  const std::string_view how = c["post_transform"].choice({"NONE", "LOGISTIC", "SOFTMAX"});
  if (how == "NONE") return scores;
  return how == "LOGISTIC" ? c.unary(Fn::kSigmoid, scores) : normalized(c, NormalizeOp::kSoftmax, scores, 1);
}

Dims class_labels(Call& c, std::string_view name) {
  if (!c["classlabels_strings"].texts().empty()) refuse("its labels are strings; train it on integer labels");
  Dims labels = c[name].integers();
  XG_REQUIRE(!labels.empty(), "it has no labels");
  return labels;
}

Datum best_label(Call& c, const Dims& labels, Value scores) {
  c.graph().unify(scores->shape[1], std::ssize(labels), "the counts of scores and of labels");
  return typed(c.take(vector_of(c, graph::to_shape(labels)), 0, c.reduce(ReduceOp::kArgMax, scores, {1}, false)));
}

Value linear_scores(Call& c, const Size& count) {
  const Value all = table_of(c, c["coefficients"].reals());
  const Numbers intercepts = c["intercepts"].reals();
  return c.linear(rows_of_features(c), c.reshape(all, {count, floor_divide(all->shape[0], count)}),
                  intercepts.empty() ? nullptr : table_of(c, intercepts));
}

Data linear_classifier(Call& c) {
  c.ignore({"multi_class"});  // It says how the model was trained.
  const Dims labels = class_labels(c, "classlabels_ints");
  const Value scores = linear_scores(c, std::ssize(labels));
  return {best_label(c, labels, scores), typed(transformed_scores(c, scores))};
}

// The nodes of all trees, numbered as they are listed. A leaf leads to itself.
class Forest {
 public:
  explicit Forest(Call& c) : c_(c) {
    c.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
    const Dims trees = c["nodes_treeids"].integers();
    const auto column = [&](std::string_view name, const Dims& fallback = {}) {
      Dims numbers = c[name].integers().empty() ? fallback : c[name].integers();
      XG_REQUIRE(numbers.size() == trees.size(), "its ", name, " are not one for each node");
      return numbers;
    };
    const Dims ids = column("nodes_nodeids");
    const std::array<Dims, 2> children = {column("nodes_falsenodeids"), column("nodes_truenodeids")};
    const Dims missing_is_true = column("nodes_missing_value_tracks_true", Dims(trees.size(), 0));
    const Names modes = c["nodes_modes"].texts();
    features_ = column("nodes_featureids");
    XG_REQUIRE(!trees.empty() && modes.size() == trees.size(), "its nodes_modes are not one for each node");
    for (int64_t i = 0; i < std::ssize(trees); ++i) {
      places_[{trees[i], ids[i]}] = i;
      if (i == 0 || trees[i] != trees[i - 1]) roots_.push_back(i);
    }
    // Whether each holds for a feature below, at and above the threshold.
    static const std::map<std::string_view, std::array<bool, 3>> kTests = {
        {"BRANCH_LT", {true, false, false}}, {"BRANCH_LEQ", {true, true, false}}, {"BRANCH_EQ", {false, true, false}},
        {"BRANCH_GTE", {false, true, true}}, {"BRANCH_GT", {false, false, true}}, {"BRANCH_NEQ", {true, false, true}}};
    for (int64_t i = 0; i < std::ssize(trees); ++i) {
      if (modes[i] == "LEAF") {
        features_[i] = 0;
        next_.insert(next_.end(), kOutcomes, i);
        continue;
      }
      if (!kTests.contains(modes[i])) refuse("the test ", modes[i], " is not supported");
      const auto child = [&](bool holds) { return place(trees[i], children[holds ? 1 : 0][i]); };
      for (const bool holds : kTests.at(modes[i])) next_.push_back(child(holds));
      next_.push_back(child(missing_is_true[i] != 0 || modes[i] == "BRANCH_NEQ"));
    }
  }

  int64_t trees() const { return std::ssize(roots_); }

  // For each row of the input and each tree, what its leaf adds to each of `count` scores: [rows, trees, count].
  Value votes(const std::string& prefix, int64_t count) const {
    const auto column = [&](const char* name) { return c_[prefix + name]; };
    const Dims trees = column("treeids").integers();
    const Dims nodes = column("nodeids").integers();
    const Dims ids = column("ids").integers();
    const Numbers weights = column("weights").reals();
    XG_REQUIRE(nodes.size() == trees.size() && ids.size() == trees.size() && weights.size() == trees.size(),
               "its lists of leaves differ in length");
    constexpr int64_t kMostVotes = int64_t{1} << 24;
    if (std::ssize(features_) * count > kMostVotes) refuse("its nodes times its scores are more than ", kMostVotes);
    Numbers table(features_.size() * count);
    for (size_t i = 0; i < trees.size(); ++i) {
      XG_REQUIRE(count == 1 || (ids[i] >= 0 && ids[i] < count), "a leaf adds to score ", ids[i], " of ", count);
      table[place(trees[i], nodes[i]) * count + (count == 1 ? 0 : ids[i])] += weights[i];
    }
    return c_.take(c_.reshape(table_of(c_, table), {std::ssize(features_), count}), 0, leaves());
  }

 private:
  static constexpr int64_t kOutcomes = 4;  // Below, at, above, and NaN.

  int64_t place(int64_t tree, int64_t node) const {
    const auto found = places_.find({tree, node});
    XG_REQUIRE(found != places_.end(), "tree ", tree, " has no node ", node);
    return found->second;
  }

  int64_t depth() const {
    std::set<int64_t> level(roots_.begin(), roots_.end());
    for (int64_t depth = 0; depth <= kMaxUnrolledSteps; ++depth) {
      std::set<int64_t> below;
      for (const int64_t node : level) {
        std::copy_if(&next_[node * kOutcomes], &next_[node * kOutcomes] + kOutcomes, std::inserter(below, below.end()),
                     [&](int64_t child) { return child != node; });
      }
      if (below.empty()) return depth;
      level = std::move(below);
    }
    refuse("a tree is deeper than ", kMaxUnrolledSteps, ", or has a cycle");
  }

  // All trees go down one level at a time, together.
  Value leaves() const {
    const Value x = c_.with_rank(is_float(c_.at(0)->dtype) ? c_.at(0) : c_.cast(c_.at(0), DType::kF32), 2);
    const auto integers = [&](const Dims& numbers) {
      return c_.constant(graph::Tensor::from_integers(DType::kI64, {std::ssize(numbers)}, numbers));
    };
    const Value thresholds = table_of(c_, c_["nodes_values"].reals(), x->dtype);
    const Value features = integers(features_);
    const Value next = integers(next_);
    const auto descend = [&](Value, const Values& nodes) {
      const Value own = c_.gather(x, 1, c_.take(features, 0, nodes[0]));
      const Value threshold = c_.take(thresholds, 0, nodes[0]);
      const auto counted = [&](Fn test) { return c_.cast(c_.binary(test, threshold, own), DType::kI64); };
      const Value outcome =
          c_.where(is_nan(c_, own), c_.integer(3), c_.add(counted(Fn::kLessEqual), counted(Fn::kLess)));
      return Iteration{{c_.take(next, 0, c_.add(times(c_, nodes[0], kOutcomes), outcome))}};
    };
    constexpr int64_t kMostLevelsWrittenOut = 32;
    return scan(c_, depth(), {c_.broadcast(integers(roots_), {x->shape[0], trees()})}, descend,
                kMostLevelsWrittenOut)[0];
  }

  Call& c_;
  std::map<std::pair<int64_t, int64_t>, int64_t> places_;  // By tree and id.
  Dims roots_;
  Dims features_;
  Dims next_;  // For each node and outcome.
};

Value with_base_values(Call& c, Value scores) {
  const Numbers base = c["base_values"].reals();
  return base.empty() ? scores : c.add(scores, table_of(c, base));
}

Datum tree_regressor(Call& c) {
  const bool averages = c["aggregate_function"].choice({"SUM", "AVERAGE"}) == "AVERAGE";
  const Value votes = Forest(c).votes("target_", c["n_targets"].count());
  return typed(transformed_scores(
      c, with_base_values(c, c.reduce(averages ? ReduceOp::kMean : ReduceOp::kSum, votes, {1}, false))));
}

Data tree_classifier(Call& c) {
  const Dims labels = class_labels(c, "classlabels_int64s");
  const Dims ids = c["class_ids"].integers();
  // Two classes may have one score: the second's probability if no weight is negative, and else its margin.
  const bool has_one_score = labels.size() == 2 && std::set(ids.begin(), ids.end()).size() == 1;
  const Value votes = Forest(c).votes("class_", has_one_score ? 1 : std::ssize(labels));
  Value scores = with_base_values(c, c.reduce(ReduceOp::kSum, votes, {1}, false));
  if (has_one_score) {
    if (scores->shape[1] != 1) refuse("one score with two base values is not supported");
    const bool is_probability =
        std::ranges::all_of(c["class_weights"].reals(), [](double weight) { return weight >= 0; });
    const std::string_view how = c["post_transform"].choice({"NONE", "LOGISTIC"});
    if (is_probability && how != "NONE") refuse("a transform of probabilities is not supported");
    scores = c.concat({c.sub(c.scalar(is_probability ? 1 : 0), scores), scores}, 1);
  }
  return {best_label(c, labels, scores), typed(transformed_scores(c, scores))};
}

Datum scale_features(Call& c) {
  return typed(
      c.mul(c.sub(c.cast(c.at(0), DType::kF32), table_of(c, c["offset"].reals())), table_of(c, c["scale"].reals())));
}

Datum normalize_rows(Call& c) {
  const Value x = c.cast(c.at(0), DType::kF32);
  const std::string_view how = c["norm"].choice({"MAX", "L1", "L2"});
  const Axes last = {wrap_axis(-1, x->rank())};
  const Value norms =
      how == "MAX" ? c.reduce(ReduceOp::kMaximum, x, last) : vector_norm(c, x, how == "L1" ? 1 : 2, last);
  return typed(c.where(equals_number(c, norms, 0), x, c.div(x, norms)));
}

Value binarize(Call& c) {
  const Value x = c.at(0);
  return c.cast(c.binary(Fn::kLess, like(c, x, c["threshold"].real(0)), x), x->dtype);
}

Value impute(Call& c) {
  const Value x = c.at(0);
  if (!is_float(x->dtype)) refuse("only floats can be imputed");
  const double missing = c["replaced_value_float"].real(0);
  const Value is_missing = std::isnan(missing) ? is_nan(c, x) : equals_number(c, x, missing);
  return c.where(is_missing, table_of(c, c["imputed_value_floats"].reals(), x->dtype), x);
}

Value pick_features(Call& c) {
  const Value x = c.at(0)->rank() == 1 ? c.with_rank(c.at(0), 2) : c.at(0);
  return c.take(x, wrap_axis(-1, x->rank()), flattened(c, c.at(1)));
}

Value zip_map(Call& c) {
  c.ignore({"classlabels_int64s", "classlabels_strings"});
  c.graph().note("a ZipMap gives its tensor of scores, with a column for each label, and not a list of maps");
  return c.at(0);
}

constexpr Row kLearnerRows[] = {
    {"LinearRegressor", [](Call& c) { return typed(transformed_scores(c, linear_scores(c, c["targets"].count(1)))); }},
    {"LinearClassifier", linear_classifier},
    {"TreeEnsembleRegressor", tree_regressor},
    {"TreeEnsembleClassifier", tree_classifier},
    {"Scaler", scale_features},
    {"Normalizer", normalize_rows},
    {"Binarizer", binarize},
    {"Imputer", impute},
    {"ArrayFeatureExtractor", pick_features},
    {"ZipMap", zip_map},
};

}  // namespace

Family learner_family() { return {"Linear models and trees", kLearnerRows, "ai.onnx.ml"}; }

}  // namespace xg::importers::onnx
