#pragma once

#include "base/by_name.h"
#include "engines/engine.h"
#include "verification/judge/exposure.h"

namespace pippin {

/// One function of the converted model, read strictly. It takes and gives arrays under the source's
/// names.
class Subject {
 public:
  /// `options.entry` names `function` or, for a decoder, all the functions that run a text
  /// together.
  Subject(const ModelFile& file, const std::string& function, EngineOptions options);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  const Model& model() const { return model_; }
  /// Without its state, and without the optional thresholds of a detector's pipeline.
  const std::vector<Port>& inputs() const { return inputs_; }
  const Engine& engine() const { return *engine_; }

  /// Inputs that it lacks are passed over.
  OutputValues run(const Arrays& inputs);
  /// From a fresh state.
  void observe(const Arrays& inputs, const RunHooks& hooks) const;

  /// The source's values for these results, in their order. The results get the source's shapes
  /// where the format has only added or dropped axes of size 1. One that the format added to a
  /// classifier is taken out.
  OutputValues counterparts(OutputValues& results, const OutputValues& expected) const;

 private:
  Arrays feeds_from(const Arrays& inputs) const;

  ModelFile file_;
  EngineOptions options_;
  Model model_;
  std::vector<Port> inputs_;
  ByName<Port> outputs_;
  Exposure exposure_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace pippin
