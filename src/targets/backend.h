#pragma once

#include <memory>

#include "targets/request.h"
#include "tuning/auto_precision.h"

namespace pippin {

/// The way to one output format: the passes that it needs, then its writer.
class Backend {
 public:
  virtual ~Backend() = default;

  /// As a summary names them. The target and precision hold once `prepare` has run.
  virtual std::string format() const = 0;
  virtual std::string target() const = 0;
  virtual std::string precision() const = 0;

  /// Rewrites an optimised model until the format can hold it, or says what stands in the way.
  virtual std::vector<Obstacle> prepare(Model& model) = 0;
  virtual void write(const Model& model, const std::string& path) const = 0;
  /// What was left in fp32, if the rest computes in fp16.
  virtual std::optional<PrecisionReport> precision_report() const { return {}; }
  virtual bool compresses() const { return false; }
  /// Whether a folder at `path` is an earlier output of this kind, which may be replaced.
  virtual bool may_replace_folder(const std::string& /*path*/) const { return false; }
};

}  // namespace pippin
