#include "tools/verify/replay.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/table.h"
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

void replay_call(runtime::Session& session, const nlohmann::json& call, lowering::SignalToNoise& ratio) {
  const auto arrays = [&](const char* key) {
    return formats::parse_arrays({blob_of(session.model(), call.at(key).get<std::string>()), nullptr});
  };
  or_throw(session.select(or_throw(session.model().find_method(call.at("method").get<std::string>()))));
  const lowering::Inputs inputs = lowering::bind_call(session.method().inputs(), arrays("inputs"), [](const auto&) {});
  const std::vector<formats::Array> got = lowering::run_call(session, inputs);
  const std::vector<formats::Array> wanted = arrays("outputs");
  XG_REQUIRE(got.size() == wanted.size(), "a stored call has the wrong number of outputs");
  for (size_t index = 0; index < got.size(); ++index) {
    XG_REQUIRE(got[index].shape == wanted[index].shape && is_float(got[index].dtype) && is_float(wanted[index].dtype),
               "a stored answer is not of the shape and kind of the output ", got[index].name);
    for (size_t i = 0; i < got[index].elements(); ++i) {
      ratio.add(formats::float_at(wanted[index], i), formats::float_at(got[index], i));
    }
  }
}

}  // namespace

std::optional<VerifyReport> replay(runtime::Session& session) try {
  if (session.model().find_blob("replay.json") == nullptr) return std::nullopt;
  const auto list = nlohmann::json::parse(blob_of(session.model(), "replay.json"));
  const nlohmann::json& calls = list.at("calls");
  XG_REQUIRE(!calls.empty(), "replay.json lists no call");
  lowering::SignalToNoise ratio;
  for (const nlohmann::json& call : calls) replay_call(session, call, ratio);
  const double least = list.at("least_db").get<double>();
  const bool passed = ratio.decibels() >= least;
  return VerifyReport{
      passed, cat("on ", lowering::counted(calls.size(), "stored call"), " it ", passed ? "matches" : "departs from",
                  " its source: ", format_fixed(ratio.decibels(), 1), " dB, and at least ", format_fixed(least, 1),
                  " are wanted")};
} catch (const nlohmann::json::exception& error) {
  fail(Code::kInvalidModel, "replay.json is malformed: ", error.what());
}

}  // namespace xg::tools
