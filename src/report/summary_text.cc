#include <cmath>

#include "base/lists.h"
#include "report/summary.h"

namespace pippin {
namespace {

constexpr size_t kShownElements = 8;
constexpr size_t kShownNodes = 3;
constexpr size_t kShownCharacters = 200;

/// A bounded size is shown as its range.
std::string port_type(const Port& port, bool is_input) {
  if (port.role == Port::Role::kLabel) return "the best label";
  if (port.role == Port::Role::kScores) return "a score for each label";
  if (port.is_image()) {
    const std::string array = port_type({.type = port.type, .shapes = port.shapes}, is_input);
    const std::string& role = enum_name(port.role);
    return fmt::format("{} image {}", role.substr(0, role.find('_')),
                       array.substr(array.find('[')));
  }
  if (!port.shapes.empty())
    return fmt::format("{}{}", port.type.dtype(), join(port.shapes, " or "));
  if (!port.type.is_ranked() || !is_input) return to_string(port.type);
  std::vector<std::string> sizes;
  for (const Dim& size : port.type.shape()) {
    const bool ranged = !size.is_static() && size.highest() < Dim::kUnbounded;
    sizes.push_back(ranged ? fmt::format("{}..{}", size.lowest(), size.highest())
                           : to_string(size));
  }
  return fmt::format("{}{}", port.type.dtype(), sizes);
}

std::string interface_text(const Signature& signature) {
  std::string text;
  for (const bool is_input : {true, false}) {
    for (const Port& port : is_input ? signature.inputs : signature.outputs) {
      const bool is_state = port.role == Port::Role::kState;
      if (is_state && !is_input) continue;
      const bool renamed = !port.source_name.empty() && port.source_name != port.name;
      text += fmt::format("  {:<7} {}: {}{}\n",
                          is_state   ? "state"
                          : is_input ? "input"
                                     : "output",
                          port.name, port_type(port, is_input),
                          renamed ? fmt::format("  (was '{}')", port.source_name) : "");
    }
  }
  return text;
}

std::string metadata_text(const Metadata& metadata) {
  std::map<std::string, std::string> entries = metadata.custom;
  entries.insert({{"author", metadata.author},
                  {"license", metadata.license},
                  {"description", metadata.description},
                  {"version", metadata.version}});
  std::string text;
  for (auto [key, value] : entries) {
    if (value.empty()) continue;
    std::replace(value.begin(), value.end(), '\n', ' ');
    if (value.size() > kShownCharacters) value = value.substr(0, kShownCharacters) + " ...";
    text += fmt::format("  {}: {}\n", key, value);
  }
  return text.empty() ? text : "Metadata\n" + text;
}

/// The first few nodes for each reason, and a count of the others.
std::vector<Obstacle> abridged(const std::vector<Obstacle>& all) {
  std::vector<Obstacle> shown;
  std::map<std::string, size_t> counts;
  for (const Obstacle& entry : all) {
    if (++counts[entry.reason] <= kShownNodes) shown.push_back(entry);
  }
  for (const auto& [reason, count] : counts) {
    if (count > kShownNodes)
      shown.push_back({fmt::format("and {} more", count - kShownNodes), reason});
  }
  return shown;
}

std::string precision_text(const PrecisionReport& report) {
  std::string text;
  if (report.snr)
    text = fmt::format("Against fp32 the worst output has an SNR of {:.1f} dB\n", *report.snr);
  if (report.kept.empty()) return text;
  return text + fmt::format("{:.1f}% of the multiply-adds are in fp16. Kept in fp32:\n{}\n",
                            100 * report.fp16_share, describe(abridged(report.kept)));
}

std::string first_elements(const Tensor& tensor) {
  std::vector<std::string> shown;
  if (tensor.dtype() == DType::kString) {
    shown = tensor.to_strings();
  } else {
    for (const double value : tensor.to_doubles()) {
      shown.push_back(is_float(tensor.dtype()) ? fmt::format("{:.6g}", value)
                                               : fmt::format("{:.0f}", value));
      if (shown.size() > kShownElements) break;
    }
  }
  if (shown.size() > kShownElements) shown = chain(sublist(shown, 0, kShownElements), {"..."});
  return join(shown, " ");
}

}  // namespace

std::string to_text(const Conversion& conversion) {
  std::vector<std::string> facts{conversion.format, conversion.target, conversion.precision,
                                 format_bytes(conversion.bytes)};
  std::erase(facts, "");
  std::string text = fmt::format("Wrote {} ({})\n", conversion.output, join(facts)) +
                     interface_text(conversion.signature);
  if (conversion.precision_report) text += precision_text(*conversion.precision_report);
  return conversion.verification ? text + to_text(*conversion.verification) : text;
}

std::string to_text(const Verification& verification) {
  std::string text;
  for (const Trial& trial : verification.trials) {
    text += fmt::format("On {} inputs {}\n", verification.seeded ? "seeded" : "the given",
                        trial.inputs);
    if (!trial.skipped.empty())
      text += fmt::format("  skipped, as the source rejects them: {}\n", trial.skipped);
    if (!trial.failure.empty()) text += fmt::format("  FAILED to run: {}\n", trial.failure);
    for (const OutputCheck& output : trial.outputs) {
      text += fmt::format("  {}: largest error {:.3g}, SNR {:.1f} dB{}\n", output.name,
                          output.max_error, output.snr,
                          output.problem.empty() ? "" : "  FAILED: " + output.problem);
    }
  }
  if (const LayerCheck* first = verification.first_parting())
    text += "The models first part at " + to_string(*first) + "\n";
  return text + fmt::format("{} the source to {:g} dB, checked by {}\n",
                            verification.passed() ? "Agrees with" : "Does NOT agree with",
                            verification.min_snr, verification.engine);
}

std::string to_text(const Inspection& inspection) {
  std::string text =
      fmt::format("{}, {} of weights\n", inspection.format, format_bytes(inspection.weight_bytes));
  text += interface_text(inspection.signature) + metadata_text(inspection.metadata) + "Ops\n";
  for (const auto& [op, count] : inspection.op_counts)
    text += fmt::format("  {:>6}  {}\n", count, op);
  if (inspection.values) {
    text += "Values\n";
    for (const auto& [name, type] : *inspection.values)
      text += fmt::format("  {}: {}\n", name, type);
  }
  text += inspection.text;
  if (!inspection.off_neural_engine.empty()) {
    text +=
        fmt::format("Likely to leave the Neural Engine (an estimate: only a device decides)\n{}\n",
                    describe(abridged(inspection.off_neural_engine)));
  }
  if (inspection.obstacles.empty()) {
    return inspection.target.empty() ? text
                                     : text + fmt::format("Converts for {}\n", inspection.target);
  }
  const std::string heading = inspection.target.empty()
                                  ? "Nodes that could not be read at these shapes"
                                  : "Does not convert for " + inspection.target;
  return text + fmt::format("{}\n{}\n", heading, describe(inspection.obstacles));
}

std::string to_text(const Arrays& outputs) {
  std::string text;
  for (const auto& [name, tensor, is_picture] : outputs) {
    text +=
        fmt::format("{}: {}{}  {}\n", name, tensor.dtype(), tensor.shape(), first_elements(tensor));
  }
  return text;
}

}  // namespace pippin
