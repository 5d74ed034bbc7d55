#include "verification/verifier.h"

#include <set>

#include "base/lists.h"
#include "base/option.h"
#include "data/feeds.h"
#include "data/sample_store.h"
#include "decoders/caches.h"
#include "decoders/chunking.h"
#include "decoders/growing.h"
#include "decoders/last_logits.h"
#include "ir/ports.h"
#include "ops/random.h"
#include "verification/inputs/samples.h"
#include "verification/inputs/seeded_text.h"
#include "verification/reference.h"
#include "verification/subject.h"

namespace pippin {
namespace {

using Kind = InputTrial::Kind;

/// A few numbers a run tell little, and reach few classes.
constexpr int64_t kSmallOutput = 64;
constexpr int64_t kDrawsOfSmallOutputs = 32;
constexpr size_t kMostShown = 6;

std::string summary(const Arrays& inputs) {
  std::vector<std::string> parts;
  for (const Array& input : inputs)
    parts.push_back(input.is_picture ? input.name + " (a picture)"
                                     : fmt::format("{} {}", input.name, input.tensor.shape()));
  return join(parts);
}

std::set<Random::Kind> kinds_of_draws(const Graph& graph) {
  std::set<Random::Kind> kinds;
  for_each_node(graph, [&](const Node& node) {
    if (const auto* op = node.as<Random>()) kinds.insert(op->kind);
  });
  return kinds;
}

/// Runs that are judged together.
struct OpenTrial {
  InputTrial record;
  std::optional<Judge> judge = {};
  /// Of the source against itself without its rounding.
  std::optional<Judge> own_noise = {};
  ShownRun last = {};
};

class Verifier {
 public:
  Verifier(const ModelFile& source, const ModelFile& converted, const Counterparts& functions,
           const VerifyOptions& options)
      : source_(source),
        converted_(converted),
        functions_(functions),
        options_(options),
        gives_last_logits_(functions.gives_last_logits),
        budget_(budget_for(options.effort)),
        subject_(converted, functions.converted,
                 {.name = options.engine,
                  .entry = functions.entry,
                  .hooks = {options.progress},
                  .most_kept_bytes = kMostKeptBytes,
                  .state = functions.converted_state}),
        reference_(source, subject_.model(),
                   {.entry = functions.source,
                    .hooks = {options.progress},
                    .most_kept_bytes = kMostKeptBytes,
                    .state = functions.source_state},
                   options.bindings),
        seeder_(reference_.model()),
        policy_(Policy::between(reference_.model(), subject_.model(), options.min_snr)),
        result_{.engine = subject_.engine().description(), .min_snr = policy_.snr} {
    if (options.original)
      reference_.defer_to(*options.original, subject_.model(), functions.original_state);
  }

  Verification run() {
    note_random_draws();
    try {
      try_samples();
      try_own_texts();
      try_replies();
      if (result_.is_seeded()) past_length() != nullptr ? try_seeded_text() : try_seeded_shapes();
    } catch (const UnlikeItsExport& fault) {
      result_.faults.emplace_back(fault.what());
    }
    result_.outputs = combine_trials(result_.trials, policy_);
    note_missing_outputs();
    note_untested();
    note_original();
    return std::move(result_);
  }

 private:
  const Port* past_length() const { return past_length_input(subject_.inputs()); }
  bool is_stateful() const { return keeps_state(subject_.model().signature); }

  Cost cost_of(const InputShapes& shapes) const {
    return cost_at(reference_.model().graph, reference_.shapes_for(subject_.inputs(), shapes));
  }

  void note_random_draws() {
    const std::set<Random::Kind> draws = kinds_of_draws(reference_.model().graph);
    draws_alike_ = draws == kinds_of_draws(subject_.model().graph) && subject_.engine().is_own();
    if (draws.empty()) return;
    result_.notices.add("random_draws", "the model draws random numbers{}",
                        draws_alike_ ? "; both models were given the same"
                                     : ", so the values that depend on them are not compared");
  }

  /// As the converted model takes it, under the source's names.
  std::vector<Example> examples_of(const std::vector<Arrays>& samples, size_t index) const {
    const Model& written = subject_.model();
    if (subject_.engine().splits_batches() && samples.size() == 1 && !options_.is_calibrated)
      return {{samples[index]}};
    if (!misfit_of(samples[index], written.signature.inputs, written.manifest).empty()) return {};
    return examples_for(samples, index, written.signature.inputs, written.manifest,
                        kSinglePositions);
  }

  Arrays by_source_names(Arrays sample) const {
    const ByName<Port> ports(subject_.inputs());
    const ByName<Port> in_source(reference_.model().signature.inputs);
    const auto& carried = subject_.model().manifest.applied.carried;
    // A picture or a recording that this function cannot place is for another.
    if (has_input_for(sample, subject_.inputs())) name_pictures(sample, subject_.inputs());
    for (Array& array : sample) {
      const Port* port = in_source.contains(array.name) ? nullptr : ports.find(array.name);
      if (port != nullptr) array.name = port->name_in_source();
    }
    // Samples are the frames of a stream, in which each model carries its own state.
    std::erase_if(sample, [&](const Array& array) {
      return reference_.is_bound(array) || carried.contains(array.name);
    });
    return sample;
  }

  void try_samples() {
    std::vector<Arrays> samples = options_.samples;
    for (Arrays& sample : samples) sample = by_source_names(std::move(sample));
    const bool is_text = Chunking::of(subject_.inputs(), subject_.model().manifest) ||
                         has_growing_caches(subject_.model().manifest);
    const bool may_skip = options_.effort == Effort::kQuick && (!is_stateful() || is_text);
    const double work = may_skip && !samples.empty() ? typical_work() : 0;
    double spent = 0;
    std::optional<OpenTrial> trial;
    for (size_t i = 0;
         i < samples.size() && (spent < budget_.work_of_samples || options_.is_calibrated); ++i) {
      const std::vector<Example> examples = examples_of(samples, i);
      const auto is_fitted = [&](const Example& example) {
        return options_.is_calibrated && !example.is_kept_back;
      };
      if (may_skip && std::ranges::all_of(examples, is_fitted)) continue;
      for (const Example& example : examples) {
        const Kind kind = is_fitted(example) ? Kind::kFitted : Kind::kGiven;
        if (trial && trial->record.kind != kind) close(*std::exchange(trial, {}));
        if (!trial) trial = OpenTrial{{kind, summary(samples[i]), i}};
        add_run(*trial, example.inputs, reference_.run(example.inputs));
        spent += work;
      }
      for (const Array& array : samples[i]) release(array.tensor);
      if (trial && !gives_last_logits_) close(*std::exchange(trial, {}));
    }
    if (trial) close(*trial);
    result_.has_kept_back = options_.is_calibrated && !result_.is_seeded();
  }

  void try_own_texts() {
    for (size_t i = 0; i < options_.own_texts.size(); ++i) {
      OpenTrial trial{{Kind::kOwnText, summary(options_.own_texts[i])}};
      const Model& written = subject_.model();
      const auto& inputs = written.signature.inputs;
      if (!misfit_of(options_.own_texts[i], inputs, written.manifest).empty()) continue;
      const int64_t singles = i == 0 ? kSinglePositions : 0;
      for (const Example& example :
           examples_for(options_.own_texts, i, inputs, written.manifest, singles))
        add_run(trial, example.inputs, reference_.run(example.inputs));
      if (trial.judge) close(trial);
    }
  }

  /// Short replies are judged together, since the bars are for a mean over many positions.
  void try_replies() {
    if (functions_.replies.empty() || past_length() == nullptr) return;
    Counterparts encoders = functions_;
    encoders.choose(*longest_encoder(converted_.outline()), source_.outline(),
                    converted_.outline());
    Verifier encoder(source_, converted_, encoders, options_);
    const Model& written = subject_.model();
    OpenTrial trial{{Kind::kReply, "the model's replies to the samples"}};
    for (const Reply& reply : functions_.replies) {
      const Arrays question = encoder.by_source_names(reply.question);
      encoder.reference_.run(question);
      encoder.subject_.run(question);
      for (const Example& step :
           examples_for({reply.text}, 0, written.signature.inputs, written.manifest))
        add_run(trial, step.inputs, reference_.run(step.inputs));
    }
    close(trial);
  }

  double typical_work() const { return cost_of(typical_shapes(subject_.inputs())).work; }

  int64_t draws_for(const InputShapes& shapes, bool is_typical) const {
    const auto is_small = [](const Port& port) {
      return port.type.is_static() && product(port.type.shape()).value() < kSmallOutput;
    };
    if (subject_.inputs().empty()) return 1;
    // What compression does to a task shows only over several inputs.
    const Budget& budget = policy_.is_compressed() ? kThoroughBudget : budget_;
    const bool wants_many = &budget == &kThoroughBudget &&
                            std::ranges::any_of(subject_.model().signature.outputs, is_small);
    const int64_t most = is_stateful() ? budget_.most_frames
                         : wants_many  ? kDrawsOfSmallOutputs
                                       : budget.most_draws;
    const double work = cost_of(shapes).work;
    return is_typical
               ? budget.draws(work, most)
               : std::clamp<int64_t>(budget.work_of_draws / 4 / (work + 1), 1, budget.fewest_draws);
  }

  void try_seeded_shapes() {
    const bool is_quick = options_.effort == Effort::kQuick;
    const auto cost = [this](const InputShapes& shapes) { return cost_of(shapes); };
    const ShapePlan plan = plan_shapes(subject_.inputs(), cost, budget_);
    int64_t most_draws = 0;
    for (const InputShapes& shapes : plan.shapes) {
      if (is_quick && most_draws > 0) break;
      const InputShapes own = reference_.shapes_for(subject_.inputs(), shapes);
      OpenTrial trial{{Kind::kSeeded}};
      trial.record.skipped = for_each_draw(
          draws_for(shapes, /*is_typical=*/most_draws == 0),
          [&](int64_t number) {
            const Arrays inputs = seeder_.draw(own, number);
            trial.record.inputs = summary(inputs);
            return inputs;
          },
          [&](const Arrays& inputs) { return reference_.run(inputs); },
          [&](const Arrays& inputs, const Arrays& results) { add_run(trial, inputs, results); },
          /*takes_all=*/is_stateful());
      most_draws = std::max(most_draws, trial.record.draws);
      close(trial);
    }
    result_.seeded_values = seeder_.describe(most_draws);
    if (plan.exceeds_budget && !is_quick)
      result_.notices.add(
          "beyond_budget",
          "larger shapes than {} take too long or too much memory, and were not tried",
          result_.trials.back().inputs);
  }

  void try_seeded_text() {
    const SeededText text(reference_.model(), subject_.model(), seeder_, options_.text,
                          gives_last_logits_);
    const double work_of_position = typical_work() / static_cast<double>(text.chunk());
    const auto affordable = static_cast<int64_t>(budget_.work_of_samples / (work_of_position + 1));
    // What compression does to a text shows only over many positions.
    const int64_t quick = std::max(text.chunk() + kSinglePositions,
                                   policy_.is_compressed() ? SeededText::kStretch : 0);
    const int64_t wanted =
        options_.effort == Effort::kQuick ? quick : std::max(affordable, 2 * text.chunk());

    std::optional<OpenTrial> trial;
    int64_t length = 0;
    for (const SeededText::Step& step : text.steps(std::min(wanted, text.capacity()))) {
      if (!trial)
        trial = OpenTrial{{Kind::kSeeded, fmt::format("a text from position {} on", step.past)}};
      const Arrays inputs = text.inputs(step);
      add_run(*trial, inputs, reference_.run(inputs));
      if (!gives_last_logits_ && step.ends_a_stretch()) close(*std::exchange(trial, {}));
      length = step.end();
    }
    if (trial) close(*trial);
    result_.seeded_values = text.describe(length);
    if (wanted < text.capacity() && options_.effort == Effort::kThorough)
      result_.notices.add(
          "beyond_budget",
          "positions from {} to the capacity of {} take too long, and were not tried", length,
          text.capacity());
  }

  Judge judge_for(const OutputValues& want, Kind kind) const {
    std::vector<OutputTraits> traits;
    for (const OutputValue& output : want) {
      traits.push_back(reference_.traits_of(output.name));
      traits.back().depends_on_draws = traits.back().depends_on_draws && !draws_alike_;
    }
    return {traits, policy_, kind == Kind::kSeeded};
  }

  /// A decoder's tokens, where they are a real text.
  Tensor text_in(const Arrays& inputs, Kind kind) const {
    const bool is_given = kind == Kind::kGiven || kind == Kind::kFitted;
    if (!is_given || past_length() == nullptr || gives_last_logits_) return {};
    const std::vector<Port>& ports = reference_.model().signature.inputs;
    const Port& tokens = ports[token_input(ports)];
    const Tensor* text = tokens.means(Meaning::kTokens) ? find_array(inputs, tokens.name) : nullptr;
    return text != nullptr ? *text : Tensor();
  }

  void add_run(OpenTrial& trial, const Arrays& inputs, const Arrays& results) {
    ++trial.record.draws;
    if (!trial.record.failure.empty()) return;
    OutputValues got;
    try {
      got = subject_.run(inputs);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kBadInput) throw;
      trial.record.failure = error.what();
      return;
    }
    OutputValues want = subject_.counterparts(got, reference_.gather(results));
    if (gives_last_logits_) {
      const Chunking chunking = Chunking::of(subject_.inputs(), subject_.model().manifest).value();
      Tensor& logits = want.front().tensor;
      logits = chunking.last_of(logits, logits.dim(chunking.axis));
    }
    if (!trial.judge) trial.judge = judge_for(want, trial.record.kind);
    require(want.size() == trial.judge->output_count(),
            "the number of outputs changes from run to run");
    trial.judge->add(want, got, text_in(inputs, trial.record.kind));
    trial.last = {0, inputs, want, got};
    if (policy_.loss != Policy::Loss::kQuantised || policy_.is_given || past_length() != nullptr)
      return;

    const OutputValues unrounded = subject_.counterparts(got, reference_.run_unrounded(inputs));
    if (!trial.own_noise) trial.own_noise = judge_for(want, trial.record.kind);
    trial.own_noise->add(want, unrounded);
  }

  void close(const OpenTrial& trial) {
    const bool has_agreed = std::ranges::all_of(
        result_.trials, [](const InputTrial& past) { return past.strain() <= 1; });
    InputTrial& record = result_.trials.emplace_back(trial.record);
    if (!record.failure.empty())
      result_.faults.push_back("the converted model does not run: " + record.failure);
    if (!trial.judge || !record.failure.empty()) return;
    record.outputs =
        trial.own_noise ? trial.judge->checks_above(*trial.own_noise) : trial.judge->checks();

    const bool wants_layers = (has_agreed && record.strain() > 1 && !policy_.is_compressed()) ||
                              (options_.is_for_report && result_.layers.empty());
    if (wants_layers && options_.effort == Effort::kThorough && !is_stateful() &&
        subject_.engine().is_own())
      compare_layers(trial.last.inputs);
    if (options_.is_for_report && record.sample) keep_to_show(trial.last);
  }

  void compare_layers(const Arrays& inputs) {
    LayerRecorder layers;
    reference_.observe(inputs, {.observe = layers.source_hook(), .fixes_draws = true});
    subject_.observe(inputs, {.observe = layers.converted_hook(), .fixes_draws = true});
    result_.layers = layers.checks();
  }

  void keep_to_show(ShownRun run) {
    run.trial = result_.trials.size() - 1;
    result_.shown.push_back(std::move(run));
    std::ranges::stable_sort(result_.shown, std::greater(), [&](const ShownRun& shown) {
      return result_.trials[shown.trial].strain();
    });
    if (result_.shown.size() > kMostShown) result_.shown.pop_back();
  }

  void note_missing_outputs() {
    const Model& written = subject_.model();
    const std::vector<Port> own = without_state(reference_.model().signature.outputs);
    const ByName<Port> by_name(own);
    std::set<const Port*> compared;
    for (const Port& port : written.signature.outputs)
      compared.insert(owner_of(port.name_in_source(), by_name));
    std::vector<std::string> missing;
    for (const Port& port : own) {
      if (!compared.contains(&port)) missing.push_back(port.name);
    }
    if (missing.empty() || is_stateful()) return;
    const std::string text =
        fmt::format("the converted model lacks the source's {}", join(missing));
    // The first release did not record where it cut a graph.
    if (written.manifest.written_by == "0.1.0")
      return result_.notices.add({"outputs_left_out", text});
    result_.faults.push_back(text);
  }

  void note_original() {
    const std::optional<OriginalReference>& original = reference_.original();
    if (!original) return;
    result_.original = original->name();
    if (result_.status() == Status::kDiffers && !original->export_fault().empty())
      result_.faults.push_back(original->export_fault());
  }

  void note_untested() {
    const Option inputs{"inputs"};
    std::vector<std::string>& untested = result_.untested;
    const bool has_run = std::ranges::any_of(
        result_.trials, [](const InputTrial& trial) { return trial.draws > 0; });
    for (const InputTrial& trial : result_.trials) {
      if (trial.skipped.empty()) continue;
      if (!has_run)
        return untested.push_back(
            fmt::format("the source rejects the seeded inputs ({}); give real ones with {}",
                        trial.skipped, inputs));
      result_.notices.add("shape_rejected", "the source itself rejects {}: {}", trial.inputs,
                          trial.skipped);
    }
    for (const OutputCheck& check : result_.outputs) {
      if (!check.is_exercised)
        untested.push_back(
            fmt::format("'{}' was empty or the same on every input; give {} on which the source "
                        "finds something",
                        check.name, inputs));
      if (!check.deciding().passes() && !check.differs())
        untested.push_back(
            fmt::format("'{}': {}. These inputs cannot tell whether that harms the task; give {} "
                        "that are real, and hold what the model looks for",
                        check.name, to_string(check.deciding()), inputs));
    }
    for (const std::string& branch : reference_.branches().untaken())
      untested.push_back(fmt::format("no input took {}; give {} that do", branch, inputs));
  }

  const ModelFile& source_;
  const ModelFile& converted_;
  const Counterparts& functions_;
  const VerifyOptions& options_;
  /// If so, all its runs are judged together, since the bars are for a mean over many positions.
  bool gives_last_logits_;
  const Budget& budget_;
  Subject subject_;
  Reference reference_;
  Seeder seeder_;
  Policy policy_;
  Verification result_;
  bool draws_alike_ = true;
};

}  // namespace

void Counterparts::choose(const Function& function, const Outline& of_source,
                          const Outline& of_converted) {
  const bool was_kept_whole =
      std::ranges::count(of_source.functions, function.name, &Function::name) > 0;
  gives_last_logits =
      !was_kept_whole && &function == prompt_function(of_converted, function.source);
  has_chunks =
      !was_kept_whole && !gives_last_logits && Chunking::of(function.inputs, of_converted.manifest);
  source = was_kept_whole ? function.name : function.source;
  converted = function.name;
  entry = has_chunks ? function.source : function.name;
}

Verification verify_function(const ModelFile& source, const ModelFile& converted,
                             const Counterparts& functions, const VerifyOptions& options) {
  return Verifier(source, converted, functions, options).run();
}

}  // namespace pippin
