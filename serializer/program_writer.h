#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "base/os/atomic_file.h"
#include "graph/graph.h"
#include "schema/program/program_generated.h"

struct XXH3_state_s;

namespace xg::serializer {

// Streams a .xnng file: first any data, of which equal pieces are stored once, and at last the program.
class ProgramWriter {
 public:
  explicit ProgramWriter(AtomicFile& file);
  ~ProgramWriter();

  fb::Extent add(Bytes bytes);
  fb::Extent add(graph::Value constant);
  uint32_t add_body(std::unique_ptr<fb::MethodT> body);
  void finish(fb::ProgramT program);  // Adds the bodies, and the features that it needs.

 private:
  using Sink = std::function<void(Bytes)>;
  using Hasher = std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)>;

  fb::Extent add_stream(const std::function<void(const Sink&)>& produce);
  void append(Bytes bytes);
  void flush();
  uint64_t size() const { return file_.size() + pending_.size(); }

  AtomicFile& file_;
  std::vector<std::byte> pending_;
  Hasher all_data_;
  std::vector<std::unique_ptr<fb::MethodT>> bodies_;
  std::unordered_map<graph::Value, fb::Extent> by_value_;
  std::map<std::array<uint64_t, 3>, fb::Extent> by_content_;  // By size and 128-bit hash.
};

}  // namespace xg::serializer
