#pragma once

#include <memory>

#include "edits/edits.h"
#include "targets/options.h"
#include "targets/placement.h"

namespace pippin {

/// What a summary tells of an output.
struct OutputFacts {
  std::string format;
  std::string target;
  std::string precision = {};
  /// What was left in fp32, if the rest computes in fp16.
  std::optional<PrecisionReport> precision_report = {};
  std::optional<CompressionReport> compression = {};
};

/// The way to one output format: a list of passes, then its writer.
class Backend {
 public:
  virtual ~Backend() = default;

  /// A model that stands for the source, for a back end that can copy the source's own nodes.
  /// Otherwise the source is read as usual, and `notices` may tell why.
  virtual std::optional<Model> adopt(const ModelFile& /*source*/, const Selection& /*selection*/,
                                     const Edits& /*edits*/, Notices& /*notices*/) {
    return {};
  }
  /// They take tidy graphs to ones that the format can hold, and refer to the back end.
  virtual Passes passes() = 0;
  /// A way around the obstacles that they met, if one is known.
  virtual Obstacles advice() const { return {}; }
  virtual void write(const Module& module, const std::string& path) const = 0;

  /// The most bytes that `write` would write. It reads no large weights.
  virtual int64_t size_of(const Module& /*module*/) const {
    refuse("this output's size cannot be foreseen");
  }

  /// These hold once the passes have run.
  virtual OutputFacts facts() const = 0;
  virtual Signature signature(const Model& function) const { return function.signature; }
  /// Of the file at `path`, which `write` has made.
  virtual std::optional<Placement> placement(const std::string& /*path*/) const { return {}; }

  /// Whether the output can hold several functions, and state.
  virtual bool holds_functions() const { return false; }
  /// Whether the output may hold nodes that Pippin's own reader does not know.
  virtual bool writes_foreign_nodes() const { return false; }

  /// Whether a folder at `path` is an earlier output of this kind, which may be replaced.
  virtual bool may_replace_folder(const std::string& /*path*/) const { return false; }
};

}  // namespace pippin
