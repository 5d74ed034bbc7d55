#include <cmath>
#include <nlohmann/json.hpp>

#include "report/summary.h"

namespace pippin {
namespace {

using Json = nlohmann::ordered_json;

/// Names come from files, and need not be valid UTF-8.
std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

/// JSON has no infinity.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(nullptr); }

Json size_json(const Dim& size) {
  if (size.is_static()) return size.value();
  const std::string text = to_string(size);
  return text == "?" ? Json(nullptr) : Json(text);
}

Json type_json(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::kSequence:
      return {{"kind", "sequence"}, {"element", type_json(type.element())}};
    case Type::Kind::kOptional:
      return {{"kind", "optional"}, {"element", type_json(type.element())}};
    case Type::Kind::kMap:
      return {{"kind", "map"},
              {"key", to_string(type.dtype())},
              {"element", type_json(type.element())}};
    case Type::Kind::kTensor: {
      Json shape = type.is_ranked() ? Json::array() : Json(nullptr);
      for (const Dim& size : type.is_ranked() ? type.shape() : Dims())
        shape.push_back(size_json(size));
      return {{"kind", "tensor"}, {"dtype", to_string(type.dtype())}, {"shape", shape}};
    }
    default: return {{"kind", "unknown"}};
  }
}

Json ports_json(const std::vector<Port>& ports, bool with_ranges) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json entry{{"name", port.name},
               {"source_name", port.source_name.empty() ? port.name : port.source_name},
               {"type", type_json(port.type)}};
    if (port.role == Port::Role::kState) entry["state"] = true;
    entry["meaning"] = enum_name(port.info.meaning);
    entry["meaning_origin"] = enum_name(port.info.origin);
    if (port.info.range.is_finite()) {
      entry["values"] = {port.info.range.lowest, port.info.range.highest};
      entry["values_origin"] = enum_name(port.info.range_origin);
    }
    if (!port.shapes.empty()) entry["shapes"] = port.shapes;
    if (with_ranges && port.shapes.empty() && port.type.is_ranked() && !port.type.is_static()) {
      for (const Dim& size : port.type.shape()) {
        const Json highest =
            size.highest() < Dim::kUnbounded ? Json(size.highest()) : Json(nullptr);
        entry["ranges"].push_back(Json::array({size.lowest(), highest}));
      }
    }
    list.push_back(entry);
  }
  return list;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); }

Json obstacles_json(const std::vector<Obstacle>& obstacles) {
  Json list = Json::array();
  for (const Obstacle& obstacle : obstacles)
    list.push_back({{"node", obstacle.node}, {"reason", obstacle.reason}});
  return list;
}

Json number(const std::optional<double>& value) { return number(value.value_or(NAN)); }

Json precision_json(const PrecisionReport& report) {
  return {{"kept_in_fp32", obstacles_json(report.kept)},
          {"share", report.fp16_share},

          {"runs", report.runs}};
}

Json compression_json(const std::optional<CompressionReport>& report) {
  if (!report) return {};
  Json layers = Json::array();
  for (const CompressionReport::Layer& layer : report->layers)
    layers.push_back({{"node", layer.name},
                      {"form", layer.form},
                      {"bytes", layer.bytes},
                      {"loss", number(layer.loss)}});
  return {{"calibrated", report->is_calibrated},
          {"int8_share", number(report->int8_share)},
          {"layers", layers}};
}

Json placement_json(const std::optional<Placement>& placement) {
  if (!placement) return {};
  Json causes = Json::array();
  for (const Placement::Cause& cause : placement->causes)
    causes.push_back({{"reason", cause.reason},
                      {"ops", cause.ops},
                      {"share", cause.share},
                      {"first_op", cause.first_op}});
  return {{"function", placement->function},
          {"able_share", number(placement->able_share)},
          {"changes_of_unit", placement->changes_of_unit},
          {"too_large", placement->is_too_large()},
          {"fragmented", placement->is_fragmented()},
          {"risks", placement->risks},
          {"causes", causes},
          {"off", obstacles_json(placement->off)}};
}

Json verdict_json(const Verdict& verdict) {
  const bool has_bar = verdict.weight() != Weight::kInforms;
  return {{"measure", enum_name(verdict.measure())},
          {"figure", number(verdict.figure())},
          {"bar", number(has_bar ? verdict.bar() : NAN)},
          {"passed", verdict.passes()},
          {"text", to_string(verdict)}};
}

Json check_json(const OutputCheck& check) {
  return {{"name", check.name},
          {"passed", !check.differs()},
          {"verdict", verdict_json(check.deciding())},
          {"max_error", number(check.max_error)},
          {"snr_db", number(check.snr)},
          {"problem", text_or_null(check.differs() ? to_string(check.deciding()) : "")}};
}

/// For each output that has a task, its figures by their measures.
Json task_json(const std::vector<OutputCheck>& checks) {
  Json list = Json::array();
  for (const OutputCheck& check : checks) {
    Json entry{{"name", check.name}};
    for (const Verdict& verdict : check.verdicts) {
      if (verdict.measure() > Measure::kSnr)
        entry[enum_name(verdict.measure())] = number(verdict.figure());
    }
    if (entry.size() > 1) list.push_back(entry);
  }
  return list;
}

Json accuracy_json(const Verification& measured) {
  Json outputs = Json::array();
  for (const OutputCheck& check : measured.outputs) outputs.push_back(check_json(check));
  return {{"status", enum_name(measured.status())},
          {"snr_db", number(measured.worst_snr())},
          {"seeded", measured.is_seeded()},
          {"inputs", measured.inputs_text()},
          {"outputs", outputs},
          {"task", task_json(measured.outputs)},
          {"untested", measured.untested},
          {"problem", text_or_null(measured.first_problem())}};
}

void add_notices(Json& json, const Notices& notices) {
  json["notices"] = notices.texts();
  json["notice_codes"] = Json::array();
  for (const Notice& notice : notices) json["notice_codes"].push_back(notice.code);
}

Json verification_json(const Verification& verification) {
  Json trials = Json::array();
  for (const InputTrial& trial : verification.trials) {
    Json outputs = Json::array();
    for (const OutputCheck& check : trial.outputs) outputs.push_back(check_json(check));
    trials.push_back({{"kind", enum_name(trial.kind)},
                      {"inputs", trial.inputs},
                      {"function", text_or_null(trial.function)},
                      {"draws", trial.draws},
                      {"skipped", text_or_null(trial.skipped)},
                      {"failure", text_or_null(trial.failure)},
                      {"outputs", outputs}});
  }
  Json divergence;
  if (const LayerCheck* first = verification.first_divergence()) {
    const auto span = [](Interval range) {
      return Json::array({number(range.lowest), number(range.highest)});
    };
    divergence = {{"node", first->node},
                  {"value", first->value},
                  {"snr_db", number(first->snr)},
                  {"source_range", span(first->source)},
                  {"converted_range", span(first->converted)}};
  }
  Json json{{"status", enum_name(verification.status())},
            {"passed", verification.status() == Status::kAgrees},
            {"first_divergence", divergence},
            {"engine", verification.engine},
            {"reference", verification.original.empty() ? "source" : verification.original},
            {"min_snr_db", verification.min_snr},
            {"trials", trials},
            {"accuracy", accuracy_json(verification)}};
  add_notices(json, verification.notices);
  return json;
}

}  // namespace

std::string to_json(const Verification& verification) {
  return dump(verification_json(verification));
}

std::string to_json(const Conversion& conversion) {
  const OutputFacts& facts = conversion.facts;
  const std::optional<Verification>& verification = conversion.verification;
  Json json{{"output", conversion.output},
            {"status", enum_name(conversion.status())},
            {"format", facts.format},
            {"target", text_or_null(facts.target)},
            {"precision", text_or_null(facts.precision)},
            {"fp16", facts.precision_report ? precision_json(*facts.precision_report) : Json()},
            {"accuracy", verification ? accuracy_json(*verification) : Json()},
            {"compression", compression_json(facts.compression)},
            {"neural_engine", placement_json(conversion.placement)},
            {"functions", conversion.functions},
            {"bytes", conversion.bytes},
            {"inputs", ports_json(conversion.signature.inputs, true)},
            {"outputs", ports_json(conversion.signature.outputs, false)},
            {"shipped_metadata", conversion.shipped_metadata},
            {"verification",
             verification && conversion.was_verified ? verification_json(*verification) : Json()}};
  add_notices(json, conversion.notices);
  return dump(json);
}

std::string to_json(const Inspection& inspection) {
  const Metadata& metadata = inspection.metadata;
  Json json{{"format", inspection.format},
            {"inputs", ports_json(inspection.signature.inputs, true)},
            {"outputs", ports_json(inspection.signature.outputs, false)},
            {"metadata",
             {{"author", metadata.author},
              {"license", metadata.license},
              {"description", metadata.description},
              {"version", metadata.version},
              {"custom", metadata.custom}}},
            {"functions", inspection.functions},
            {"ops", inspection.op_counts},
            {"weight_bytes", inspection.weight_bytes},

            {"obstacles", obstacles_json(inspection.obstacles)}};
  add_notices(json, inspection.notices);
  if (!inspection.target.empty()) {
    json["target"] = inspection.target;
    json["converts"] = inspection.obstacles.empty();

    json["neural_engine"] = placement_json(inspection.placement);
  }
  if (inspection.values) {
    Json& values = json["values"] = Json::array();
    for (const auto& [name, type] : *inspection.values)
      values.push_back({{"name", name}, {"type", type_json(type)}});
  }
  if (!inspection.text.empty()) json["ir"] = inspection.text;
  return dump(json);
}

std::string to_json(const Arrays& outputs) {
  constexpr int64_t kMostElements = 4096;
  Json list = Json::array();
  for (const auto& [name, tensor, is_picture, sample_rate] : outputs) {
    Json entry{{"name", name}, {"type", type_json({tensor.dtype(), to_dims(tensor.shape())})}};
    if (tensor.size() <= kMostElements) {
      entry["values"] = tensor.dtype() == DType::kString ? Json(tensor.to_strings())
                        : is_float(tensor.dtype())       ? Json(tensor.to_doubles())
                                                         : Json(tensor.to_ints());
    }
    list.push_back(entry);
  }
  return dump({{"outputs", list}});
}

std::string error_json(int status, const std::string& message) {
  return dump({{"error", message}, {"status", status}});
}

}  // namespace pippin
