// The delegate's way to Core ML: through the converter, and then an engine.
#pragma once

#include <memory>

#include "delegate/settings.h"
#include "ir/model.h"

namespace pippin {
class Engine;
}

namespace pippin::delegate {

/// Refuses settings for which no model at all can be written.
void check_settings(const Settings& settings);

/// Refuses a model that the settings' target cannot hold, with the reason.
void check_convertible(Model model, const Settings& settings);

/// A model that has been written as a Core ML file and loaded from there.
class CompiledModel {
 public:
  /// `name` is that of the file, without its extension.
  CompiledModel(Model model, const Settings& settings, const std::string& name);
  ~CompiledModel();

  /// The results have the sizes of the source model's, but may have other types and unit axes.
  Tensors run(const Tensors& inputs) const;

 private:
  class ScratchFolder;

  std::vector<std::string> input_names_;
  std::unique_ptr<ScratchFolder> scratch_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace pippin::delegate
