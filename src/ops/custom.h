#pragma once

#include "ir/builder.h"

namespace pippin {

/// A node whose code the app supplies. Inputs that are constant are its weights. It cannot run.
struct CustomLayer {
  static constexpr std::string_view kName = "custom_layer";
  static constexpr unsigned kTraits = kImpure;
  std::string name;  ///< Of the app's class.
  /// Its parameters: the names of the integers, then those of the reals, then those of the texts.
  std::vector<std::string> keys = {};
  Ints integers = {};
  std::vector<double> reals = {};
  std::vector<std::string> texts = {};
  Types results = {};
  static auto fields() {
    return std::tuple{
        Field{"name", &CustomLayer::name},         Field{"keys", &CustomLayer::keys},
        Field{"integers", &CustomLayer::integers}, Field{"reals", &CustomLayer::reals},
        Field{"texts", &CustomLayer::texts},       Field{"results", &CustomLayer::results}};
  }
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Values& /*inputs*/) const { return results; }
};

}  // namespace pippin
