#include "tools/verify/replay.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/table.h"
#include "formats/byte_cursor.h"
#include "formats/npz.h"
#include "lowering/calibration/call.h"
#include "lowering/calibration/signal_to_noise.h"
#include "lowering/report.h"
#include "schema/program/program_generated.h"

namespace xg::tools {
namespace {

std::vector<std::byte> blob_of(const runtime::Model& model, const std::string& name) {
  const fb::Blob* blob = model.find_blob(name);
  XG_REQUIRE(blob != nullptr, "the file lacks the blob ", name);
  std::vector<std::byte> bytes(blob->data()->size());
  or_throw(model.read_blob(*blob, bytes.data()));
  return bytes;
}

double lower_of(double a, double b) { return std::isnan(a) || a < b ? a : b; }

// Returns the lowest signal to noise ratio of an output.
double replay_call(runtime::Session& session, const nlohmann::json& call) {
  const auto arrays = [&](const char* key) {
    return formats::parse_arrays({blob_of(session.model(), call.at(key).get<std::string>()), nullptr});
  };
  or_throw(session.select(or_throw(session.model().find_method(call.at("method").get<std::string>()))));
  const lowering::Inputs inputs = lowering::bind_call(session.method().inputs(), arrays("inputs"), [](const auto&) {});
  const std::vector<formats::Array> got = lowering::run_call(session, inputs);
  const std::vector<formats::Array> wanted = arrays("outputs");
  XG_REQUIRE(got.size() == wanted.size(), "a stored call has the wrong number of outputs");
  double lowest = INFINITY;
  for (size_t index = 0; index < got.size(); ++index) {
    lowering::SignalToNoise ratio;
    XG_REQUIRE(got[index].shape == wanted[index].shape && is_float(got[index].dtype) && is_float(wanted[index].dtype),
               "a stored answer is not of the shape and kind of the output ", got[index].name);
    for (size_t i = 0; i < got[index].elements(); ++i) {
      ratio.add(formats::float_at(wanted[index], i), formats::float_at(got[index], i));
    }
    lowest = lower_of(lowest, ratio.decibels());
  }
  return lowest;
}

}  // namespace

std::optional<VerifyReport> replay(runtime::Session& session) try {
  if (session.model().find_blob("replay.json") == nullptr) return std::nullopt;
  const auto list = nlohmann::json::parse(formats::as_text(blob_of(session.model(), "replay.json")));
  const nlohmann::json& calls = list.at("calls");
  XG_REQUIRE(!calls.empty(), "replay.json lists no call");
  double decibels = INFINITY;
  for (const nlohmann::json& call : calls) decibels = lower_of(decibels, replay_call(session, call));
  const double least = list.at("least_db").get<double>();
  const bool passed = decibels >= least;
  return VerifyReport{passed, cat("on ", lowering::counted(calls.size(), "stored call"), " it ",
                                  passed ? "matches" : "departs from", " its source: ", format_fixed(decibels, 1),
                                  " dB, and at least ", format_fixed(least, 1), " are wanted")};
} catch (const nlohmann::json::exception& error) {
  fail(Code::kInvalidModel, "replay.json is malformed: ", error.what());
}

}  // namespace xg::tools
