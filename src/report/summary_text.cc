#include <cmath>

#include "base/lists.h"
#include "base/option.h"
#include "report/summary.h"

namespace pippin {
namespace {

constexpr size_t kShownElements = 8;
constexpr size_t kShownNodes = 3;
constexpr size_t kShownCauses = 4;
constexpr size_t kShownCharacters = 200;

std::string interface_text(const Signature& signature) {
  std::string text;
  size_t states = 0;
  for (const bool is_input : {true, false}) {
    for (const Port& port : is_input ? signature.inputs : signature.outputs) {
      const bool is_state = port.role == Port::Role::kState;
      if (is_state && (!is_input || ++states > kShownNodes)) continue;
      const std::string meaning = port.role == Port::Role::kArray ? describe(port.info) : "";
      const bool renamed = !port.source_name.empty() && port.source_name != port.name;
      text +=
          fmt::format("  {:<7} {}: {}{}{}\n",
                      is_state   ? "state"
                      : is_input ? "input"
                                 : "output",
                      port.name, port_type(port, is_input), meaning.empty() ? "" : ", " + meaning,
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

std::string precision_text(const PrecisionReport& report, bool is_verbose) {
  if (report.kept.empty()) return {};
  if (report.is_all_fp32) return fmt::format("It stays in fp32: {}\n", report.kept.front().reason);
  const std::string share =
      report.fp16_share < 1
          ? fmt::format(", with {:.1f}% of the multiply-adds", 100 * (1 - report.fp16_share))
          : "";
  const std::string count = fmt::format("Kept in fp32: {} op{}{}", report.kept.size(),
                                        report.kept.size() == 1 ? "" : "s", share);
  return is_verbose ? fmt::format("{}\n{}\n", count, describe(abridged(report.kept)))
                    : count + "\n";
}

std::string compression_text(const CompressionReport& report, bool is_verbose) {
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
  for (size_t i = 0; is_verbose && i < std::min(worst.size(), kShownNodes) && worst[i].loss > 0.0;
       ++i) {
    text += fmt::format("  {} loses {}: about {:.2g}, as {} in {}\n", worst[i].name,
                        i == 0 ? "most" : "next", worst[i].loss.value_or(0), worst[i].form,
                        format_bytes(worst[i].bytes));
  }
  if (report.int8_share)
    text += fmt::format("{:.1f}% of the layers' multiply-adds have 8-bit activations\n",
                        100 * *report.int8_share);
  return text;
}

/// Of the causes, only those that cost much, unless it is verbose.
std::string placement_text(const Placement& placement, bool is_verbose) {
  constexpr double kNotableShare = 0.05;
  std::string text = headline(placement) + "\n";
  for (const std::string& risk : placement.risks) text += fmt::format("  {}\n", risk);
  for (size_t i = 0; i < std::min(placement.causes.size(), kShownCauses); ++i) {
    const Placement::Cause& cause = placement.causes[i];
    if (!is_verbose && cause.share < kNotableShare) continue;
    text +=
        fmt::format("  {}{}: {}\n", cause.first_op,
                    cause.ops > 1 ? fmt::format(" and {} more", cause.ops - 1) : "", cause.reason);
  }
  return text;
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
      placement.able_share    ? fmt::format("{:.1f}% of the multiply-adds can",
                                            std::floor(1000 * *placement.able_share) / 10)
      : placement.off.empty() ? "every op can"
                              : fmt::format("{} of the ops cannot", placement.off.size());
  return fmt::format("{}: {} run there, with {} change{} of unit{}", kLead, able,
                     placement.changes_of_unit, placement.changes_of_unit == 1 ? "" : "s", where);
}

std::string to_text(const Conversion& conversion) {
  const OutputFacts& facts = conversion.facts;
  std::vector<std::string> words{facts.format, facts.target, facts.precision,
                                 format_bytes(conversion.bytes)};
  std::erase(words, "");
  const std::optional<Verification>& verification = conversion.verification;
  std::string text = verification ? verdict_text(*verification) : "";
  text += fmt::format("Wrote {} ({})\n", conversion.output, join(words));
  if (facts.precision_report)
    text += precision_text(*facts.precision_report, conversion.is_verbose);
  if (facts.compression) text += compression_text(*facts.compression, conversion.is_verbose);
  if (conversion.placement) text += placement_text(*conversion.placement, conversion.is_verbose);
  text += functions_text(conversion.functions, "") + interface_text(conversion.signature);
  if (!conversion.shipped_metadata.empty())
    text += fmt::format("It holds this metadata of the source, unless {} is given: {}\n",
                        Option{"strip-metadata"}, join(conversion.shipped_metadata));
  return verification ? text + advice_text(*verification) : text;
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
  if (inspection.placement) text += placement_text(*inspection.placement, /*is_verbose=*/true);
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
  for (const auto& [name, tensor, is_picture, sample_rate] : outputs) {
    text +=
        fmt::format("{}: {}{}  {}\n", name, tensor.dtype(), tensor.shape(), first_elements(tensor));
  }
  return text;
}

}  // namespace pippin
