#pragma once

#include "base/progress.h"
#include "ir/module.h"
#include "ir/target.h"

namespace pippin::coreai {

class CoreAiTarget : public Target {
 public:
  std::string name() const override { return "ios27"; }
  Legality check(const Node& node) const override;
};

/// Whether a value, an input or an output can have that type.
Legality check_type(const Type& type);
/// Whether an input can be written as an image: it is in colour, and of a fixed size.
bool is_writable_image(const Port& port);

/// Writes the folder of an .aimodel. The functions are legal for the target, and one without a name
/// becomes "main". Equal weights are stored once.
void write(const Module& module, const std::string& folder, const Progress& progress);
/// Of all the files that `write` would make. It reads no weights, so some that are equal count
/// twice.
int64_t size_at_most(const Module& module);

}  // namespace pippin::coreai
