// What a model's publisher says of it, in the files beside it or in its own metadata.
#pragma once

#include "sources/model_file.h"

namespace pippin {

/// How a detector's outputs are laid out.
enum class Head : uint8_t {
  kUnknown,
  kDetr,          ///< Logits, whose last class is "no object", and normalised centres and sizes.
  kFocalDetr,     ///< The same, with a sigmoid for each class and no such class.
  kYolo,          ///< Columns of a centre, a size, scores, and then keypoints or coefficients.
  kYoloFinished,  ///< Rows of corners, a score and a class, which need no suppression.
  kBlazeFace,     ///< Offsets from a grid of anchors, and logits.
};

/// The cells of a detector's feature maps.
struct AnchorGrid {
  Ints strides;
  Ints per_cell;
};

/// A field is empty where the source is silent.
struct Declared {
  std::string task = {};          ///< As the option names it.
  std::string architecture = {};  ///< Hugging Face's class.
  std::optional<Normalisation> normalisation = {};
  std::optional<Framing> framing = {};
  std::string labels = {};  ///< In a form that a label file may have.
  bool is_multi_label = false;
  int64_t input_rate = 0;  ///< Of sound, in hertz.
  int64_t output_rate = 0;
  /// Whether each recording is brought to a mean of 0 and a variance of 1.
  bool standardizes_sound = false;
  /// Of a model with a CTC head, the class that spells nothing. `labels` spell the others.
  std::optional<int64_t> blank = {};
  Ints special_tokens = {};

  Head head = Head::kUnknown;
  AnchorGrid anchors = {};
  Ints keypoint_shape = {};  ///< How many points an object has, and how many numbers each.
  double score = 0.25;       ///< The thresholds of the publisher's own suppression.
  double iou = 0.45;

  /// The steps from a text's positions to its embedding.
  std::vector<std::string> pooling = {};
  /// A stage of the publisher's pipeline that has weights of its own.
  std::string stage_outside_model = {};
};

/// From the files in the model's folder, or in the one above an onnx/ folder.
Declared declared_beside(const ModelFile& source);

/// With what the model's own metadata adds.
Declared with_metadata(Declared declared, const Metadata& metadata);

}  // namespace pippin
