#pragma once

#include "ir/model.h"

namespace pippin {

/// Gives the roles of a classifier to the outputs of a model that spells one out: one that ends in
/// a ZipMap or picks a label that is a string. With `has_classical_forms`, so does any classical
/// model that picks a label, and that label may be the winner of an Svm's votes.
void recognise_classifier(Model& model, bool has_classical_forms);

}  // namespace pippin
