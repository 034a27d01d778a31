#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "importers/pt2/archive/archive.h"
#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// The weights that are to be state.
struct StateNames {
  std::set<std::string> names;
  bool are_shared = false;
};

// Makes the parameters, buffers and constants of one translation. State is any of them whose memory is written.
class Weights {
 public:
  // `state` has what written() gave for earlier translations, of this program and of the module's others.
  Weights(Archive& archive, Context& context, StateNames state)
      : archive_(archive), context_(context), state_(std::move(state)) {}

  Datum load(const Role& role, const TensorMeta& meta);

  std::set<std::string> written() const;
  void add_state_updates() const;

 private:
  struct Loaded {
    std::string name;
    graph::Tensor tensor;
    Value leaf;  // The Constant or State node.
    Alias alias;
  };

  Value make_state(const std::string& name, const graph::Tensor& initial) const;

  Archive& archive_;
  Context& context_;
  StateNames state_;
  std::map<std::string, std::vector<Loaded>> by_entry_;
};

}  // namespace xg::importers::pt2
