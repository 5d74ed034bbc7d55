#include "api/options.h"

#include <utility>

#include "base/option.h"

namespace pippin {
namespace {

void merge_common_inputs(Request& request) {
  std::vector<Arrays>& samples = request.target.numerics.samples;
  if (samples.empty() && !request.common_inputs.empty()) samples.emplace_back();
  for (Arrays& sample : samples) {
    for (const Array& common : request.common_inputs) {
      std::erase_if(sample, [&](const Array& array) { return array.name == common.name; });
      sample.push_back(common);
    }
    std::erase_if(sample, [&](const Array& array) {
      return request.selection.bindings.contains(array.name);
    });
  }
}

void settle_compression(Numerics& numerics) {
  Compression& how = numerics.weights;
  require(!how.chooses_forms || how.max_bytes || numerics.min_snr, "{} needs {} or {}",
          Option{"weights", "auto"}, Option{"max-size"}, Option{"min-snr"});
  if (!how.quantises_activations) return;
  require(!numerics.samples.empty(), "{} needs real samples; give them with {}",
          Option{"activations"}, Option{"inputs"});
  if (how.form == WeightForm() && !how.chooses_forms) how.form = weight_form_named("int8");
}

}  // namespace

const OptionRow* find_option(std::string_view name) {
  for (const OptionGroup& group : option_groups()) {
    const auto found = std::ranges::find(group.rows, name, &OptionRow::name);
    if (found != group.rows.end()) return &*found;
  }
  return nullptr;
}

void set_option(Request& request, std::string_view name, const Given& given) {
  const OptionRow* row = find_option(name);
  require(row != nullptr, "there is no option '{}'", name);
  require(given.key.empty() ? !row->needs_key() : row->takes_key(), "{} takes {}", Option{name},
          row->form.empty() ? "no value" : row->form);
  const std::string text = given.is_text() ? given.text() : "";
  const auto [earlier, is_new] = request.given[std::string(name)].try_emplace(given.key, text);
  if (!is_new && row->takes_key() && earlier->second != text) {
    require(!given.key.empty(), "{} is given twice; name each, as in {}", Option{name},
            Option{name, text, "NAME"});
    fail("{} gives '{}' two values", Option{name}, given.key);
  }
  constexpr size_t kLongestShown = 60;
  const bool is_shown = given.is_text() && text.size() <= kLongestShown;
  in_context(to_string(is_shown ? Option{name, text, given.key} : Option{name}),
             [&] { row->set(request, given); });
}

Request settled(Request request, Command command) {
  for (const auto& [name, values] : request.given)
    require((find_option(name)->commands & command) != 0, "this command does not take {}",
            Option{name});
  const auto exclude = [&](const char* first, const char* second) {
    require(!request.given.contains(first) || !request.given.contains(second),
            "{} and {} cannot both be given", Option{first}, Option{second});
  };
  exclude("pre", "pipeline");
  exclude("post", "pipeline");
  exclude("regressor", "labels");
  exclude("signature", "all-signatures");
  require(request.edits.chunks.empty() || request.edits.state, "{} needs {}", Option{"chunk"},
          Option{"state", "512"});
  require(!request.edits.last_logits || request.edits.state, "{} needs {}", Option{"last-logits"},
          Option{"state", "512"});
  if (std::optional<DetectorOptions>& detector = request.target.core_ml.detector) {
    require(request.edits.app.labels, "{} needs {}, and an output for Core ML", Option{"detector"},
            Option{"labels"});
    detector->labels = std::exchange(request.edits.app.labels, {});
  }
  merge_common_inputs(request);
  settle_compression(request.target.numerics);
  request.target.progress = request.progress;
  return request;
}

void check_features(Request& request, unsigned features) {
  for (const auto& [name, values] : request.given) {
    const OptionRow& row = *find_option(name);
    if ((features & row.needs) == row.needs) continue;
    const std::string message =
        features == kNoFeature
            ? fmt::format("{} has no effect without {}", Option{name}, Option{"target"})
            : fmt::format("{} is for an output that ends in {}", Option{name},
                          extensions_with(row.needs));
    require(row.misfit == OptionRow::Misfit::kNotice, "{}", message);
    request.notices.add("option_unused", "{}, and is not used", message);
  }
}

}  // namespace pippin
