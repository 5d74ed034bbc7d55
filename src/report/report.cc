#include "report/report.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/lists.h"
#include "base/output.h"
#include "report/html.h"
#include "report/samples.h"
#include "report/summary.h"

namespace pippin {
namespace {

using html::element;
using html::escaped;
using html::Row;
using html::table;

constexpr size_t kShownWeights = 20;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; }
h1, td { overflow-wrap: anywhere; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .25em 1em .25em 0; border-bottom: 1px solid #8884; min-width: 9em; }
svg { width: 100%; font-size: 12px; fill: currentColor; }
.grid { stroke: #8884; } .bar { stroke: #d33; stroke-dasharray: 5 4; }
.verdict { font-size: 1.25em; padding: .5em .75em; border-left: .3em solid #27c; background: #8881; }
.verdict.differs { border-color: #d33; } .verdict.inconclusive { border-color: #e90; }
tr.failed { background: #d332; } td p, td ol { margin: .25em 0; }
.picture { width: 12em; } .box { fill: none; stroke: #fd0; stroke-width: .01; }
.curve { fill: none; stroke: #27c; stroke-width: 2; }
.pass { fill: #27c; } .fail { fill: #d33; }
</style>
)";

std::string reasons(const std::vector<Obstacle>& entries) {
  std::vector<Row> rows;
  rows.reserve(entries.size());
  for (const Obstacle& entry : entries) rows.push_back({entry.node, entry.reason});
  return table({"Node", "Why"}, rows);
}

std::string interface(const Signature& signature) {
  std::vector<Row> rows;
  for (const Port& port : signature.inputs) {
    rows.push_back({port.role == Port::Role::kState ? "state" : "input", port.name,
                    port_type(port, /*is_input=*/true), describe(port.info), port.source_name});
  }
  for (const Port& port : signature.outputs) {
    if (port.role != Port::Role::kState)
      rows.push_back({"output", port.name, port_type(port, /*is_input=*/false), describe(port.info),
                      port.source_name});
  }
  return element("h2", "Interface") +
         table({"Role", "Name", "Type", "Meaning", "In the source"}, rows);
}

/// A dot for each layer. Exact ones lie on the top line, and those without any signal on the
/// bottom.
std::string plot(const std::vector<LayerCheck>& layers, double min_snr) {
  constexpr double kHighest = 160;
  constexpr double kLeft = 60;
  constexpr double kWidth = 820;
  const auto height_of = [&](double snr) {
    return 260 - 1.5 * (std::isnan(snr) ? 0 : std::clamp(snr, 0.0, kHighest));
  };
  const auto line = [&](std::string_view kind, double snr) {
    return fmt::format(R"(<line class="{0}" x1="{1}" x2="{2}" y1="{3:.1f}" y2="{3:.1f}"/>)", kind,
                       kLeft, kLeft + kWidth, height_of(snr));
  };
  std::string svg =
      R"(<svg viewBox="0 0 900 290" role="img" aria-label="Signal-to-noise ratio by layer">)";
  for (int snr = 0; snr <= kHighest; snr += 40) {
    svg += line("grid", snr) + fmt::format(R"(<text x="52" y="{}" text-anchor="end">{} dB</text>)",
                                           height_of(snr) + 4, snr);
  }
  svg += line("bar", min_snr);
  for (size_t i = 0; i < layers.size(); ++i) {
    const LayerCheck& layer = layers[i];
    const double x =
        kLeft + kWidth * (static_cast<double>(i) + 0.5) / static_cast<double>(layers.size());
    svg += fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3">{}</circle>)",
                       layer.snr >= min_snr ? "pass" : "fail", x, height_of(layer.snr),
                       element("title", fmt::format("{}: {:.1f} dB", layer.node, layer.snr)));
  }
  return svg +
         R"(<text x="470" y="284" text-anchor="middle">layers, in the source's order</text></svg>)";
}

std::string verdict(const Verification& verification) {
  std::string page = fmt::format("<p class=\"verdict {}\">{}.</p>\n",
                                 enum_name(verification.status()), escaped(headline(verification)));
  for (const std::string& fault : verification.faults) page += element("p", "Failed: " + fault);
  for (const std::string& gap : verification.untested) page += element("p", "Not tested: " + gap);
  std::vector<Row> rows;
  for (const OutputCheck& check : verification.outputs) {
    std::vector<std::string> others;
    for (const Verdict& other : check.verdicts) others.push_back(to_string(other));
    std::erase(others, to_string(check.deciding()));
    rows.push_back({check.name, (check.differs() ? "Fails: " : "") + to_string(check.deciding()),
                    join(others, "; ")});
  }
  return page + table({"Output", "The figure that decides", "Others"}, rows);
}

std::string causes(const Placement& placement) {
  if (placement.causes.empty()) return {};
  std::vector<Row> rows;
  for (const Placement::Cause& cause : placement.causes)
    rows.push_back({cause.reason, std::to_string(cause.ops),
                    fmt::format("{:.1f}%", 100 * cause.share), cause.first_op});
  return table({"What keeps ops off", "Ops", "Multiply-adds", "The first"}, rows);
}

std::string accuracy(const Verification& verification) {
  std::vector<Row> rows;
  for (const InputTrial& trial : verification.trials) {
    if (trial.outputs.empty())
      rows.push_back({trial.inputs, "", "", "", trial.skipped + trial.failure});
    for (const OutputCheck& output : trial.outputs) {
      rows.push_back({trial.inputs, output.name, to_string(output.deciding()),
                      fmt::format("{:.1f} dB", output.snr), output.differs() ? "fails" : "passes"});
    }
  }
  std::string page = element("h2", "Each trial");
  if (!verification.seeded_values.empty())
    page += element("p", "The seeded inputs: " + verification.seeded_values);
  page += table({"Inputs", "Output", "Figure", "SNR", "Legality"}, rows);
  if (verification.layers.empty()) return page;
  page += element("h2", "Error by layer") +
          element("p",
                  "Higher is better, and the dashed line is the bar. Point at a dot for its node.");
  if (const LayerCheck* first = verification.first_divergence())
    page += element("p", "The models first diverge at " + to_string(*first) + ".");
  return page + plot(verification.layers, verification.min_snr);
}

/// The loss is on a logarithmic scale, and the dashed line stands at the size that was written.
std::string loss_plot(std::vector<CompressionReport::Point> curve, int64_t bytes) {
  constexpr int kDecades = 5;
  const double top = std::ceil(std::log10(curve.front().loss));
  std::erase_if(curve, [&](const CompressionReport::Point& point) {
    return std::log10(point.loss) < top - kDecades;
  });
  const auto least = static_cast<double>(std::min(curve.front().bytes, bytes));
  const double span = static_cast<double>(std::max(curve.back().bytes, bytes)) - least + 1;
  const auto x_of = [&](int64_t size) {
    return 60 + 780 * (static_cast<double>(size) - least) / span;
  };
  const auto y_of = [&](double decade) { return 20 + 240 * (top - decade) / kDecades; };

  std::string svg =
      R"(<svg viewBox="0 0 900 290" role="img" aria-label="Estimated loss against size">)";
  for (int down = 0; down <= kDecades; ++down) {
    svg += fmt::format(
        R"(<line class="grid" x1="60" x2="880" y1="{0}" y2="{0}"/><text x="52" y="{1}" text-anchor="end">{2:g}</text>)",
        y_of(top - down), y_of(top - down) + 4, std::pow(10, top - down));
    const auto size = static_cast<int64_t>(least + span * down / kDecades);
    svg += fmt::format(R"(<text x="{:.1f}" y="282" text-anchor="middle">{}</text>)", x_of(size),
                       format_bytes(size));
  }
  svg += fmt::format(
      R"(<line class="bar" x1="{0:.1f}" x2="{0:.1f}" y1="20" y2="260"/><polyline class="curve" points=")",
      x_of(bytes));
  for (const auto& [size, loss] : curve)
    svg += fmt::format("{:.1f},{:.1f} ", x_of(size), y_of(std::log10(loss)));
  return svg + R"("/></svg>)";
}

std::string compression(const CompressionReport& report, int64_t bytes) {
  std::string page = element("h2", "Compression");
  if (!report.curve.empty() && report.curve.front().loss > 0) {
    page += element("p",
                    "The loss to expect at each size, from trying each layer alone. The dashed "
                    "line is this model.") +
            loss_plot(report.curve, bytes);
  }
  std::vector<Row> rows;
  rows.reserve(report.layers.size());
  for (const CompressionReport::Layer& layer : report.layers)
    rows.push_back({layer.name, layer.form, format_bytes(layer.bytes),
                    layer.loss ? fmt::format("{:.2g}", *layer.loss) : ""});
  return page + table({"Layer", "Form", "Size", "Estimated loss"}, rows);
}

std::string weights_table(const std::vector<StoredWeight>& all) {
  std::vector<Row> rows;
  int64_t total = 0;
  for (const StoredWeight& weight : all) {
    total += weight.bytes;
    if (rows.size() < kShownWeights)
      rows.push_back({weight.user, weight.type, format_bytes(weight.bytes)});
  }
  return element("h2", "Weights") +
         element("p",
                 fmt::format("{} in {} constants. The largest:", format_bytes(total), all.size())) +
         table({"Node", "Type", "Size"}, rows);
}

}  // namespace

std::vector<StoredWeight> weights_of(const Model& written) {
  std::vector<StoredWeight> weights;
  std::unordered_set<Value> seen;
  for_each_node(written.graph, [&](const Node& node) {
    for (const Value input : node.inputs) {
      if (input.constant() == nullptr || !seen.insert(input).second) continue;
      weights.push_back({node.label(), to_string(input.type()),
                         input.constant()->size() * bit_width(input.dtype()) / 8});
    }
  });
  std::ranges::stable_sort(weights, std::greater(), &StoredWeight::bytes);
  return weights;
}

void write_report(const std::string& path, const Conversion& conversion,
                  const std::vector<StoredWeight>& weights,
                  const std::vector<std::string>& sample_names) {
  const OutputFacts& facts = conversion.facts;
  Row summary{facts.format, facts.target, facts.precision,
              conversion.bytes > 0 ? format_bytes(conversion.bytes) : ""};
  std::erase(summary, "");
  std::string page = std::string(kHead) + element("title", conversion.output) + "</head><body>\n";
  page += element("h1", conversion.output) + element("p", join(summary));
  if (const auto& verification = conversion.verification)
    page +=
        verdict(*verification) + worst_samples(*verification, conversion.signature, sample_names);
  if (const auto& placement = conversion.placement)
    page +=
        element("h2", "Placement") + element("p", headline(*placement) + ".") + causes(*placement);
  page += interface(conversion.signature);
  for (const Notice& notice : conversion.notices) page += element("p", "Note: " + notice.text);
  if (conversion.verification) page += accuracy(*conversion.verification);
  if (const auto& precision = facts.precision_report) {
    page += element("h2", "Kept in fp32") +
            element("p", fmt::format("{:.1f}% of the multiply-adds are in fp16.",
                                     100 * precision->fp16_share));
    page += reasons(precision->kept);
  }
  if (facts.compression) page += compression(*facts.compression, conversion.bytes);
  if (!weights.empty() && !facts.compression) page += weights_table(weights);
  StagedOutput staged(path);
  write_file(staged.path(), page + "</body></html>\n");
  staged.commit();
}

void write_report(const std::string& path, const ModelFile& converted,
                  const Verification& verification, const std::vector<std::string>& sample_names) {
  Model model = converted.read({});
  tidy(model.graph);
  write_report(path,
               {.output = converted.path(),
                .facts = {model.format},
                .signature = model.signature,
                .verification = verification},
               weights_of(model), sample_names);
}

}  // namespace pippin
