// What a model means, as opposed to what it computes. docs/manifest.md has the stored form.
#pragma once

#include <map>
#include <optional>

#include "base/tensor.h"
#include "ir/interval.h"

namespace pippin {

/// What a port holds.
enum class Meaning : uint8_t {
  kTensor,
  kImage,
  kSound,
  kTokens,
  kMask,        ///< Of an input, ones before padding. Of an output, the regions of a picture.
  kCacheMask,   ///< A decoder's mask, with an entry for each position so far.
  kPositions,   ///< The numbers of a decoder's new positions.
  kLength,      ///< How much of a padded signal is real.
  kSwitch,      ///< One number that chooses what the model does.
  kCache,       ///< A decoder's keys or values, or the memory of another of its layers.
  kPastLength,  ///< How many positions a decoder's state holds.
  kNewLength,   ///< How many positions of a decoder's chunk are no padding.
  kScores,      ///< One for each class, as logits or as probabilities.
  kLabel,       ///< The best of some scores, by index or by name.
  kNextToken,   ///< A decoder's logits.
  kBoxes,
  kKeypoints,
  kEmbedding,
  kDepth,
};

/// How a fact came to be known, from the weakest evidence to the strongest.
enum class Origin : uint8_t {
  kNone,
  kAssumed,  ///< Nothing tells, so it is what such a port usually has.
  kName,     ///< A guess from the port's name.
  kGraph,    ///< From what the graph does with the value.
  kSource,   ///< The source declares it, or Pippin made the port.
  kUser,
};

/// A tensor is its pixels, from 0 to 255, times `scale` plus `bias`. Each has an entry a channel.
struct Normalisation {
  std::vector<double> scale;
  std::vector<double> bias;
};

/// How a picture was brought to the model's size in training.
struct Framing {
  enum class Fit : uint8_t { kStretch, kCrop, kLetterbox };
  Fit fit = Fit::kStretch;
  Shape size = {};        ///< The height and the width, if they are known.
  double crop_share = 1;  ///< Of the picture's shorter side, what a crop keeps.
  double fill = 0;        ///< The level of a letterbox's margins.
  bool is_bgr = false;
};

struct PortInfo {
  Meaning meaning = Meaning::kTensor;
  Origin origin = Origin::kNone;
  /// The values that an input takes.
  Interval range = {};
  Origin range_origin = Origin::kNone;
  int64_t sample_rate = 0;  ///< Of sound, in hertz, if it is known.
  std::optional<Normalisation> normalisation = {};
  std::optional<Framing> framing = {};
  Tensor labels = {};        ///< The names of the classes, as strings or int64.
  Ints special_tokens = {};  ///< Such as those that start and end a text.
};

/// How a decoder with state is driven.
struct Decoding {
  int64_t capacity = 0;  ///< In positions.
  /// Set if each function takes a fixed number of positions, along this axis of its tokens.
  std::optional<int64_t> chunk_axis = {};
  Ints stop_tokens = {};
  /// False if a position sees later ones of its chunk, which therefore cannot be padded.
  bool is_causal = true;
  /// Whether a chunk stands for one call of the source for each of its positions.
  bool steps_singly = false;
};

/// What a model's publisher asks of each token that is generated. The names are transformers'.
struct TokenRules {
  double repetition_penalty = 1;     ///< Lowers the logits of the tokens that the text has.
  int64_t no_repeat_ngram_size = 0;  ///< No run of so many tokens comes twice.
  int64_t min_length = 0;            ///< A shorter text, with its prompt, does not stop.
  int64_t min_new_tokens = 0;        ///< The same without the prompt. It replaces `min_length`.
  int64_t forced_bos_token_id = -1;  ///< Unless negative, the second token of every text.
  std::vector<Ints> bad_words_ids = {};
  Ints suppress_tokens = {};
  Ints begin_suppress_tokens = {};  ///< None of them is the first that is chosen.
};

/// The edits and weight forms that made a model from its source. Names are the source's.
struct Applied {
  /// A tensor that became an image.
  struct Image {
    int64_t rank;  ///< 4, 3 without the batch, or 2 without the channels too.
    bool channels_last;
    /// For an output, the way back: its pixels are the tensor times `scale` plus `bias`.
    Normalisation normalisation;
  };
  /// The steps around the model, in the forms that their options take.
  struct Steps {
    std::string pipeline = {};
    std::vector<std::string> pre = {};
    std::vector<std::string> post = {};
    /// The source's values that the steps get in place of its outputs.
    std::vector<std::string> cuts = {};

    bool operator==(const Steps&) const = default;
  };
  /// Two outputs that became a pipeline for Vision.
  struct Detector {
    std::string box_format;
    bool in_pixels;
    std::optional<int64_t> background;
    double iou;  ///< The thresholds of its suppression, for an app that gives none.
    double score;
  };

  std::map<std::string, Image> images = {};
  std::string scores = {};  ///< The output that was given labels.
  std::optional<Detector> detector = {};
  /// By an input that became a constant, its numbers.
  std::map<std::string, std::string> bound = {};
  /// By an input that became state, the output that is its next value.
  std::map<std::string, std::string> carried = {};
  /// The outputs at which the graph was cut.
  std::vector<std::string> cuts = {};
  std::optional<Steps> steps = {};
  /// The form that most of the compressed weights have. Empty if there are none.
  std::string weights = {};
};

/// All but what each port means, which is in the port.
struct Manifest {
  std::string written_by = {};  ///< The version of Pippin. Empty for a model that is no conversion.
  std::string task = {};
  /// By function, the source's function from which it was made.
  std::map<std::string, std::string> function_sources = {};
  std::optional<Decoding> decoding = {};
  TokenRules token_rules = {};
  /// What travels with the model, by paths inside its folder.
  std::vector<std::string> files = {};
  /// Of the first part of a split model, the names of the others. They lie beside it.
  std::vector<std::string> parts = {};
  Applied applied = {};

  /// Functions with the same source are one model at several shapes.
  std::string source_of(const std::string& function) const {
    const auto entry = function_sources.find(function);
    return entry != function_sources.end() ? entry->second : function;
  }
};

}  // namespace pippin
