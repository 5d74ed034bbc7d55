// All that a user asks of one command, in typed form. `set_option` in options.h fills it.
#pragma once

#include "edits/edits.h"
#include "engines/original.h"
#include "targets/options.h"

namespace pippin {

/// How a converted model is checked. The bar and the inputs are among the target's numerics.
struct Check {
  bool verify = false;
  std::string engine = {};  ///< For the converted model.
  std::string report = {};  ///< An HTML file to write. It implies `verify`.
  /// If the source is an export, what a verification takes its expected values from.
  std::optional<Original> original = {};
  /// The tokens with which a decoder's state is filled, if there are no samples.
  Ints text = {};
};

/// What an inspection shows.
struct Listing {
  bool values = false;
  bool text = false;
  bool verbose = false;  ///< Of any command: whether its summary has every detail.
  /// The drawing and the text show the graph after the passes: those for the target, if one is set.
  bool optimised = false;
  std::string drawing = {};  ///< A file to write.
};

struct Request {
  Selection selection = {};
  Edits edits = {};
  TargetOptions target = {};
  Check check = {};
  Listing listing = {};
  Trace trace = {};
  Progress progress = {};

  /// These go into every sample.
  Arrays common_inputs = {};
  /// The file of each sample, if they came from files.
  std::vector<std::string> sample_names = {};
  /// The names of the options that were set, each with its keys and their texts.
  std::map<std::string, std::map<std::string, std::string>> given = {};
  /// The files that options named. No output may replace one.
  std::vector<std::string> files_read = {};
  /// What the user should know of them.
  Notices notices = {};

  const std::vector<Arrays>& samples() const { return target.numerics.samples; }
};

}  // namespace pippin
