// What the user asks of the output. Each back end reads its own part.
#pragma once

#include "steps/detection.h"
#include "tuning/numerics.h"

namespace pippin {

/// What a detector's two outputs hold, and how its boxes are suppressed.
struct DetectorOptions : Applied::Detector {
  Tensor labels = {};
};

struct CoreMlOptions {
  std::string predicted_name = {};
  std::optional<DetectorOptions> detector = {};
  // For a NeuralNetwork alone.
  bool regressor = false;
  bool custom_layers = false;
  /// By port: its positions in [sequence, batch, channels, height, width].
  std::map<std::string, Ints> axes = {};
};

struct CoreAiOptions {
  /// Keeps numbers of 64 bits and empty outputs, which only the CPU is known to take.
  bool cpu_only = false;
};

struct OnnxOptions {
  /// By default the source's own where its nodes are kept, or else 18 or what it takes.
  std::optional<int64_t> opset = {};
  bool reexport = false;
};

struct TargetOptions {
  /// Its extension tells the format.
  std::string path = {};
  /// Such as "ios17". Empty for the oldest that holds the model well.
  std::string system = {};
  /// The size of the largest file, if it was given. Empty for no limit.
  std::optional<int64_t> max_part = {};
  Numerics numerics = {};
  CoreMlOptions core_ml = {};
  CoreAiOptions core_ai = {};
  OnnxOptions onnx = {};
  Progress progress = {};
  /// The most bytes of all that would be written for a module that has been through the passes.
  std::function<int64_t(const Module&)> output_size = {};
};

}  // namespace pippin
