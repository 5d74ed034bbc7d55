#pragma once

#include "api/request.h"
#include "base/by_name.h"
#include "engines/engine.h"
#include "verification/inputs/samples.h"
#include "verification/judge/judge.h"
#include "verification/judge/layers.h"

namespace pippin {

/// A function of a converted model, and that of the source from which it was made.
struct Counterparts {
  std::string source;
  std::string converted;
  /// What the engine is opened with, which for a decoder names all its functions.
  std::string entry;
  /// The functions of each model share these.
  std::shared_ptr<State> source_state;
  std::shared_ptr<State> converted_state;
};

/// A converted model and its source, lined up so that they take the same inputs and give the same
/// outputs. Inputs go by the source's names.
class Pairing {
 public:
  /// Fails if the one was not converted from the other.
  Pairing(const ModelFile& source, const ModelFile& converted, Counterparts functions,
          const Request& request);
  Pairing(const Pairing&) = delete;
  Pairing& operator=(const Pairing&) = delete;

  const Bar& bar() const { return bar_; }
  std::string engine() const { return converted_->description(); }
  const Notices& notices() const { return notices_; }
  /// Each run is then a further step, so none can be repeated or left out.
  bool is_stateful() const { return is_stateful_; }
  /// Whether the converted model keeps the caches that its source passes in and out.
  bool is_decoder() const { return is_decoder_; }

  /// Whether each sample is a whole text, and needs none before it.
  bool takes_texts() const;

  std::vector<InputShapes> trial_shapes() const { return pippin::trial_shapes(inputs_); }
  Arrays draw(const InputShapes& shapes, int64_t number) const;
  /// For a decoder: a prompt, and then single positions.
  std::vector<Arrays> draw_steps() const;
  std::string describe_draws(int64_t count) const;
  /// The user's sample as the converted model takes it. Fails if it does not fit.
  std::vector<Arrays> examples_of(Arrays sample) const;

  Arrays run_source(const Arrays& inputs);
  /// The source without the rounding of its quantised activations.
  Arrays run_unrounded_source(const Arrays& inputs);
  Arrays run_converted(const Arrays& inputs);
  /// What the last run of the source cost.
  double work() const { return work_; }
  /// Runs both again.
  std::vector<LayerCheck> compare_layers(const Arrays& inputs);

  struct Match {
    std::string name;
    Outcome outcome;
    OutputTraits traits;
    /// It depends on random draws, and the two models do not make the same.
    bool is_unrepeatable;
  };
  /// Each result of the converted model, with its counterpart.
  std::vector<Match> match(const Arrays& expected, const Arrays& results) const;
  /// For the results of another form of the source.
  Outcome outcome_for(const std::string& name, const Arrays& expected, const Arrays& others) const;

 private:
  std::string name_in_source(const std::string& output) const;
  /// With no result to compare yet.
  Outcome expectation_for(const std::string& output, const ByName<Array>& expected) const;
  Model read_source(const ModelFile& source);
  std::vector<std::string> cuts(const Model& source);
  bool may_differ_in_ones(const std::string& name, const Tensor& want) const;
  std::unique_ptr<Engine> open_source(const ModelFile& file, const RunHooks& hooks) const;

  const Request& request_;
  Counterparts functions_;
  Manifest manifest_;  ///< The converted model's.
  /// How many positions a step of a decoder adds, if that is fixed.
  std::optional<int64_t> fixed_step_;
  std::vector<Port> inputs_;   ///< The converted model's, but for its state.
  std::vector<Port> outputs_;  ///< Likewise.
  ByName<Port> outputs_by_name_;
  std::vector<Port> all_inputs_;
  std::vector<std::string> added_outputs_;
  std::map<std::string, Type> source_inputs_;
  std::map<std::string, OutputTraits> traits_;
  Arrays bound_;
  Bar bar_ = {};
  bool is_stateful_ = false;
  bool is_decoder_ = false;
  bool is_core_ml_;
  bool has_exact_ranks_ = true;
  bool draws_alike_ = true;
  std::optional<Seeder> seeder_;
  std::optional<Seeder> step_seeder_;
  LayerRecorder layers_;
  double work_ = 0;
  std::optional<ModelFile> source_file_;
  std::unique_ptr<Engine> source_;
  std::unique_ptr<Engine> unrounded_;
  std::unique_ptr<Engine> converted_;
  Notices notices_;
};

}  // namespace pippin
