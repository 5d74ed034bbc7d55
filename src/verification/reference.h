#pragma once

#include "base/lists.h"
#include "engines/engine.h"
#include "sources/binding.h"
#include "verification/branches.h"
#include "verification/inputs/seeder.h"
#include "verification/judge/exposure.h"
#include "verification/judge/output_traits.h"
#include "verification/original_reference.h"

namespace pippin {

/// The source of a converted function, unoptimised, with the edits that its manifest records. It
/// takes the same inputs and gives the same outputs, under the source's names.
class Reference {
 public:
  /// `options` name the source's function and its state. `bindings` are for inputs that became
  /// constants, beside those that the manifest has. Fails if `written` was not converted from it.
  Reference(const ModelFile& source, const Model& written, EngineOptions options,
            const std::map<std::string, Binding>& bindings);
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  /// At the converted model's sizes.
  const Model& model() const { return model_; }
  /// The shapes of its own inputs, given one for each input of the converted function.
  InputShapes shapes_for(const std::vector<Port>& inputs, const InputShapes& shapes) const;
  /// Of an output, or of an item of one that is a sequence.
  OutputTraits traits_of(const std::string& output) const;

  /// From now on the outputs are the original's.
  void defer_to(const OriginalSource& source, const Model& written, std::shared_ptr<State> state);
  const std::optional<OriginalReference>& original() const { return original_; }

  Arrays run(const Arrays& inputs);
  OutputValues gather(const Arrays& results) const { return exposure_.gather(results); }
  /// Without the rounding of its quantised activations.
  OutputValues run_unrounded(const Arrays& inputs);
  /// From a fresh state.
  void observe(const Arrays& inputs, const RunHooks& hooks) const;

  const Branches& branches() const { return branches_; }
  /// Whether the array is for an input that is a constant now.
  bool is_bound(const Array& array) const { return find_array(constants_, array.name) != nullptr; }

 private:
  InputSetting setting_for(const Port& declared, const Model& written,
                           const std::map<std::string, Binding>& bindings);
  /// A decoder is stepped through a text as the converted model is.
  std::unique_ptr<Engine> open(const ModelFile& file, const Model& written,
                               const EngineOptions& options) const;
  Arrays with_constants(const Arrays& inputs) const { return chain(inputs, constants_); }

  ModelFile file_;
  EngineOptions options_;
  Arrays constants_;
  Model model_;
  std::map<std::string, OutputTraits> traits_;
  Branches branches_;
  Exposure exposure_;
  std::unique_ptr<Engine> engine_;
  std::optional<OriginalReference> original_;
  Exposure unrounded_exposure_;
  std::unique_ptr<Engine> unrounded_;
};

}  // namespace pippin
