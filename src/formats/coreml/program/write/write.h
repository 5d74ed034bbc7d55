// Writes Core ML's ML Program format.
#pragma once

#include "base/progress.h"
#include "formats/coreml/container/versions.h"
#include "ir/model.h"
#include "ir/module.h"
#include "ir/target.h"
#include "ops/opaque.h"

namespace pippin::coreml {

/// Takes every integer for int32 and every wide float for fp32, as `narrow_to_32_bits` makes them.
class ProgramTarget : public Target {
 public:
  explicit ProgramTarget(const Version& version) : version_(version) {}
  std::string name() const override { return std::string(version_.ios); }
  Legality check(const Node& node) const override;

 private:
  const Version& version_;
};

/// The oldest version from iOS 16 on that holds the model without making it larger or slower.
const Version& oldest_good_version(const Model& model);

/// What the version cannot take of an interface whose element types are already Core ML's.
std::vector<Obstacle> check_interface(const Signature& signature, const Version& version);

/// Makes the ports' names distinct identifiers. A name that is one already stays.
void make_names_legal(Signature& signature);

/// The graphs are legal for the version and narrowed, and the ports' names are legal.
void write_program(const Module& module, const Version& version, const std::string& folder,
                   const Progress& progress);

/// How many bytes that would write. It reads no large weights.
int64_t program_size(const Module& module, const Version& version);

/// Whether an attention whose scores or results have this type may get a batch of 10 or more.
inline bool has_large_attention_batch(const Type& type) {
  return type.is_ranked() && type.rank() > 2 && type.shape().front().highest() >= 10;
}

}  // namespace pippin::coreml
