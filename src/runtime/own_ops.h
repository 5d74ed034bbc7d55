// Ops that only the executor has. They stand in the graphs that it runs, and in no model.
//
// Their attributes are not reflected, so they are impure: a builder takes no two for equal.
#pragma once

#include "ops/conv.h"
#include "ops/recurrent.h"

namespace pippin {

/// A Conv on channels-last data with one or two spatial axes, or without a `kernel` a Linear. Its
/// second input holds the weights and the bias, as `packed_weights` lays them out.
struct PackedLayer {
  static constexpr std::string_view kName = "packed_layer";
  static constexpr unsigned kTraits = kImpure;
  enum class Method : uint8_t { kProduct, kDepthwise, kWinograd };
  int64_t filters;
  int64_t channels;  ///< Of one group.
  Ints kernel = {};
  Conv conv = {};
  Method method = Method::kProduct;
  bool is_transposed = false;  ///< The weights were [channels, filters] before they were packed.
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x, Value packed) const;
};

/// A Pool on channels-last data with one or two spatial axes.
struct ChannelsLastPool {
  static constexpr std::string_view kName = "channels_last_pool";
  static constexpr unsigned kTraits = kImpure;
  Pool pool;
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
};

/// One axis of a linear Resize: x[first] * first_weights + x[second] * second_weights along `axis`.
/// The four lists have one entry for each position of the result.
struct Interpolate {
  static constexpr std::string_view kName = "interpolate";
  static constexpr unsigned kTraits = kImpure;
  int64_t axis;
  Facts facts(const Node& /*node*/) const { return {AxisMap::along({axis})}; }
  Type infer(Value x, Value first, Value first_weights, Value second, Value second_weights) const;
};

/// The steps of a Recurrent in fp32. It has that op's results.
struct Recurrence {
  static constexpr std::string_view kName = "recurrence";
  static constexpr unsigned kTraits = kImpure;
  enum Input {
    kProjected,  ///< [steps, batch, gates * hidden]: x through the weights and the bias.
    kGates,      ///< The packed recurrent weights, without those of a GRU's new state.
    kNewState,   ///< Those, with the reset's bias.
    kInitialH,
    kInitialC,
    kLengths,
  };
  Recurrent layer;
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Node& node) const;
};

/// A TreeEnsemble, in tables that are quick to walk.
struct Forest {
  static constexpr std::string_view kName = "forest";
  static constexpr unsigned kTraits = kImpure;
  struct Tables;
  std::shared_ptr<const Tables> tables;
  static Facts facts() { return {AxisMap::fixed()}; }
  Type infer(Value x) const;
};

/// Another program computes the results.
struct External {
  static constexpr std::string_view kName = "external";
  static constexpr unsigned kTraits = kImpure;
  Types results;
  std::function<Tensors(const Tensors& inputs)> run;
  static Facts facts() { return {AxisMap::fixed()}; }
  Types infer(const Values& /*inputs*/) const { return results; }
};

/// The permutations from [batch, channels, spatial axes...] to [batch, spatial axes..., channels],
/// and back.
Ints to_channels_last(int64_t rank);
Ints to_channels_first(int64_t rank);

/// These give the node's results by the ops above, or nothing if those do not serve it.
Values as_interpolations(const Node& resize);
Values as_recurrence(const Node& recurrent);
Values as_forest(const Node& ensemble);

}  // namespace pippin
