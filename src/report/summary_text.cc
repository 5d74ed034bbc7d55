#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "report/summary.h"

namespace pippin {
namespace {

constexpr size_t kShownElements = 8;
constexpr size_t kShownNodes = 3;
constexpr size_t kShownCauses = 4;
constexpr size_t kShownTrials = 4;
constexpr size_t kShownCharacters = 200;

std::string interface_text(const Signature& signature) {
  std::string text;
  size_t states = 0;
  for (const bool is_input : {true, false}) {
    for (const Port& port : is_input ? signature.inputs : signature.outputs) {
      const bool is_state = port.role == Port::Role::kState;
      if (is_state && (!is_input || ++states > kShownNodes)) continue;
      const bool renamed = !port.source_name.empty() && port.source_name != port.name;
      text += fmt::format("  {:<7} {}: {}{}\n",
                          is_state   ? "state"
                          : is_input ? "input"
                                     : "output",
                          port.name, port_type(port, is_input),
                          renamed ? fmt::format("  (was '{}')", port.source_name) : "");
    }
    if (is_input && states > kShownNodes)
      text += fmt::format("  state   and {} more\n", states - kShownNodes);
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

/// `shown` is the function whose interface follows, or empty for the default.
std::string functions_text(const std::vector<std::string>& functions, const std::string& shown) {
  if (functions.size() < 2) return {};
  return fmt::format("Functions: {}\nThe function {} (inspect shows another with {})\n",
                     join(functions), shown.empty() ? functions.front() : shown,
                     Option{"signature"});
}

std::string precision_text(const PrecisionReport& report) {
  if (report.kept.empty()) return {};
  return fmt::format("{:.1f}% of the multiply-adds are in fp16. Kept in fp32:\n{}\n",
                     100 * report.fp16_share, describe(abridged(report.kept)));
}

std::string compression_text(const CompressionReport& report) {
  std::map<std::string, std::pair<int, int64_t>> by_form;
  for (const CompressionReport::Layer& layer : report.layers) {
    ++by_form[layer.form].first;
    by_form[layer.form].second += layer.bytes;
  }
  std::string text = by_form.empty() ? "No weights were compressed\n" : "Weights\n";
  for (const auto& [form, total] : by_form)
    text += fmt::format("  {}: {} layer{}, {}\n", form == "none" ? "not compressed" : form,
                        total.first, total.first == 1 ? "" : "s", format_bytes(total.second));
  std::vector<CompressionReport::Layer> worst = report.layers;
  std::ranges::stable_sort(worst, std::greater(), &CompressionReport::Layer::loss);
  for (size_t i = 0; i < std::min(worst.size(), kShownNodes) && worst[i].loss > 0.0; ++i) {
    text += fmt::format("  {} loses {}: about {:.2g}, as {} in {}\n", worst[i].name,
                        i == 0 ? "most" : "next", worst[i].loss.value_or(0), worst[i].form,
                        format_bytes(worst[i].bytes));
  }
  if (report.int8_share)
    text += fmt::format("{:.1f}% of the layers' multiply-adds have 8-bit activations\n",
                        100 * *report.int8_share);
  return text;
}

std::string placement_text(const Placement& placement) {
  std::string text = headline(placement) + "\n";
  for (const std::string& risk : placement.risks) text += fmt::format("  {}\n", risk);
  for (size_t i = 0; i < std::min(placement.causes.size(), kShownCauses); ++i) {
    const Placement::Cause& cause = placement.causes[i];
    text +=
        fmt::format("  {}{}: {}\n", cause.first_op,
                    cause.ops > 1 ? fmt::format(" and {} more", cause.ops - 1) : "", cause.reason);
  }
  return text;
}

std::string checks_text(const std::vector<OutputCheck>& checks) {
  std::string text;
  for (const OutputCheck& check : checks) {
    const std::string figures =
        std::isnan(check.max_error)
            ? "depends on random draws"
            : fmt::format("largest error {:.3g}, SNR {:.1f} dB", check.max_error, check.snr);
    text += fmt::format("  {}: {}{}\n", check.name, figures,
                        check.problem.empty() ? "" : "  FAILED: " + check.problem);
  }
  return text;
}

std::string trial_text(const Verification& verification, const InputTrial& trial) {
  const int64_t number = &trial - verification.trials.data() + 1;
  std::string text = verification.seeded
                         ? fmt::format("On seeded inputs {}\n", trial.inputs)
                         : fmt::format("On the given inputs ({} of {}): {}\n", number,
                                       verification.trials.size(), trial.inputs);
  if (!trial.skipped.empty())
    text += fmt::format("  skipped, as the source rejects them: {}\n", trial.skipped);
  if (!trial.failure.empty()) text += fmt::format("  FAILED to run: {}\n", trial.failure);
  return text + checks_text(trial.outputs);
}

std::string losses_text(const Verification& verification) {
  std::string text;
  for (const TaskLoss& loss : verification.losses) text += fmt::format("  {}\n", to_text(loss));
  return text;
}

std::string measurement_text(const Verification& measured) {
  return fmt::format(
      "Against the source, the written file's worst output has an SNR of {:.1f} dB, on {}\n{}",
      measured.worst_snr(), measured.inputs_text(), losses_text(measured));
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

std::string to_text(const TaskLoss& loss) {
  std::vector<std::string> terms;
  if (loss.same_top_label)
    terms.push_back(fmt::format("the same top label in {:.1f}%", 100 * *loss.same_top_label));
  if (loss.divergence) terms.push_back(fmt::format("divergence {:.3g}", *loss.divergence));
  if (loss.cosine) terms.push_back(fmt::format("cosine {:.4f}", *loss.cosine));
  return fmt::format("{}, over {} row{}: {}{}", loss.name, loss.rows, loss.rows == 1 ? "" : "s",
                     join(terms), loss.problem.empty() ? "" : "  FAILED: " + loss.problem);
}

std::string headline(const Placement& placement) {
  constexpr std::string_view kLead = "Neural Engine, by an estimate from public sources";
  const std::string where =
      placement.function.empty() ? "" : fmt::format(", at worst (in {})", placement.function);
  if (placement.is_too_large())
    return fmt::format("{}: at {} the model is too large for that of an iPhone, which takes 1 GB",
                       kLead, format_bytes(placement.bytes));
  if (placement.is_fragmented())
    return fmt::format("{}: a poor fit, with {} changes of unit that each copy the data{}", kLead,
                       placement.changes_of_unit, where);
  const std::string able =
      placement.able_share    ? fmt::format("{:.1f}% of the multiply-adds",
                                            std::floor(1000 * *placement.able_share) / 10)
      : placement.off.empty() ? "every op"
                              : fmt::format("all but {} of the ops", placement.off.size());
  return fmt::format("{}: {} can run there, with {} change{} of unit{}", kLead, able,
                     placement.changes_of_unit, placement.changes_of_unit == 1 ? "" : "s", where);
}

std::string to_text(const Conversion& conversion) {
  const OutputFacts& facts = conversion.facts;
  std::vector<std::string> words{facts.format, facts.target, facts.precision,
                                 format_bytes(conversion.bytes)};
  std::erase(words, "");
  std::string text = fmt::format("Wrote {} ({})\n", conversion.output, join(words));
  text += functions_text(conversion.functions, "") + interface_text(conversion.signature);
  if (facts.precision_report) text += precision_text(*facts.precision_report);
  if (facts.compression) text += compression_text(*facts.compression);
  if (conversion.placement) text += placement_text(*conversion.placement);
  if (conversion.measurement) text += measurement_text(*conversion.measurement);
  return conversion.verification ? text + to_text(*conversion.verification) : text;
}

std::string to_text(const Verification& verification) {
  const std::vector<InputTrial>& trials = verification.trials;
  std::string text;
  if (trials.size() <= kShownTrials) {
    for (const InputTrial& trial : trials) text += trial_text(verification, trial);
  } else {
    text = "At worst\n" + checks_text(verification.worst_checks());
    const auto failed = std::ranges::find_if_not(trials, &InputTrial::passed);
    if (failed != trials.end())
      text += fmt::format("Sample {} is the first that fails. {}", failed - trials.begin() + 1,
                          trial_text(verification, *failed));
  }
  if (!verification.losses.empty()) text += "In the task's terms\n" + losses_text(verification);
  if (const LayerCheck* first = verification.first_divergence())
    text += "The models first diverge at " + to_string(*first) + "\n";
  return text + fmt::format("Tried {}\n{} the source to {:g} dB, checked by {}\n",
                            verification.inputs_text(),
                            verification.passed() ? "Agrees with" : "Does NOT agree with",
                            verification.min_snr, verification.engine);
}

std::string to_text(const Inspection& inspection) {
  std::string text =
      fmt::format("{}, {} of weights\n", inspection.format, format_bytes(inspection.weight_bytes));
  text += functions_text(inspection.functions, inspection.function) +
          interface_text(inspection.signature) + metadata_text(inspection.metadata) + "Ops\n";
  for (const auto& [op, count] : inspection.op_counts)
    text += fmt::format("  {:>6}  {}\n", count, op);
  if (inspection.values) {
    text += "Values\n";
    for (const auto& [name, type] : *inspection.values)
      text += fmt::format("  {}: {}\n", name, type);
  }
  text += inspection.text;
  if (inspection.placement) text += placement_text(*inspection.placement);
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
