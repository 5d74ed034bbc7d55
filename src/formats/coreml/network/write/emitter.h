// Turns nodes into layers.
//
// A value lies in a blob that has its elements in their order, but not always its shape. So
// reshapes cost nothing until some layer needs a shape that the blob does not have.
#pragma once

#include <unordered_map>

#include "formats/coreml/network/schema.h"
#include "formats/coreml/network/schema_nd.h"
#include "formats/coreml/network/write/layer_list.h"
#include "ir/target.h"

namespace pippin::coreml::nn {

/// Where a tensor's axes lie among those of a blob. The blob's other axes have size 1.
struct Frame {
  Ints positions;
  int64_t rank;

  /// The blob's shape for a tensor that broadcasts against the framed one.
  Dims embed(const Dims& shape) const;
  /// -3, -2 and -1 are what the older layers call channels, height and width.
  int64_t from_end(int64_t axis) const { return positions.at(axis) - rank; }
};

inline constexpr int64_t kChannels = -3;
inline constexpr int64_t kHeight = -2;
inline constexpr int64_t kWidth = -1;

class Emitter;

/// One way to write one op. It adds layers and binds the node's results, or else objects, or
/// refuses. So whatever a target calls legal, it can write.
struct Lowering {
  const OpInfo* op;
  Legality (*write)(Emitter& out, const Node& node);
};

using Lowerings = std::vector<Lowering>;

template <class T, Legality (*kWrite)(Emitter&, const T&, const Node&)>
Lowering lowering() {
  return {&kOpInfo<T>,
          [](Emitter& out, const Node& node) { return kWrite(out, *node.as<T>(), node); }};
}

class Emitter {
 public:
  struct Settings {
    int spec;
    bool half_weights = false;
    /// Only asks whether a node can be written: any value may be read, and regions are left out.
    bool is_trial = false;
  };

  explicit Emitter(const Settings& settings) : settings_(settings) {}
  virtual ~Emitter() = default;

  /// Writes the node in the first way that fits it. If none does, nothing has changed.
  virtual Legality write(const Node& node);
  /// The layers that `work` adds. The blobs that it makes are forgotten afterwards.
  std::vector<PlacedLayer> nested(const std::function<void()>& work);
  /// Writes a region's nodes, and gives its results in their own shapes.
  Blobs write_region(const Graph& region);

  /// The value's blob, in whichever shape is at hand.
  Blob any(Value x);
  Blob shaped(Value x, const Dims& shape);
  Blob framed(Value x, const Frame& frame) { return shaped(x, frame.embed(x.shape())); }
  /// In the frame that the mapping gives a tensor of its shape.
  Blob plain(Value x) { return framed(x, usual_frame(x)); }
  /// The frame in which the value already lies, if there is one, or else the usual one.
  Frame frame_of(Value x) { return frame_of(x, x.shape()); }
  /// The same, with x taken to have this shape.
  Frame frame_of(Value x, const Dims& shape);
  /// For a tensor of this shape that has the same batch as `peer`.
  virtual Frame usual_frame(const Dims& shape, Value peer) = 0;
  Frame usual_frame(Value x) { return usual_frame(x.shape(), x); }
  /// The axes before the last three, for a blob that holds x as `count` items of a batch.
  virtual Dims leading(Value x, const Dim& count) = 0;

  /// Refuses a layer that is newer than the target.
  Blobs add_multiple(Layer layer, const Blobs& inputs, const std::vector<Dims>& shapes);
  Blob add(Layer layer, const Blobs& inputs, const Dims& shape);
  void bind(Value x, const Blob& blob);
  /// Adds a layer whose result is `y`. Gives the verdict "legal".
  Legality emit(Layer layer, const Blobs& inputs, Value y, const Dims& shape);
  /// The same for a layer that keeps the shape of its one input.
  Legality emit(Layer layer, const Blob& input, Value y);

  /// Refuses unless the target has at least this specification version.
  void need(int spec, std::string_view what) const;
  /// The type in which to store the weights of one layer, which must all have the same.
  DType storage_for(const Values& weights) const;
  LayerList& layers() { return layers_; }

 protected:
  virtual const Lowerings& lowerings() const = 0;
  virtual Blob reshaped(const Blob& blob, const Dims& shape) = 0;
  virtual Blob loaded(const wire::Writer& data, const Shape& shape) = 0;
  /// Null if the value is in no blob yet.
  const Blob* find(Value x) const;
  bool is_trial() const { return settings_.is_trial; }

 private:
  Legality write_layers(const Node& node);
  Legality attempt(const Lowering& way, const Node& node);
  void forget_since(size_t bindings);

  Settings settings_;
  LayerList layers_;
  std::unordered_map<Value, Blobs> blobs_;
  Values bound_;  ///< In order, once for each blob, so that bindings can be undone.
};

/// A WeightParams message.
wire::Writer weights(const Constant& value, DType storage = DType::kFloat32);

/// Each way to choose `count` of `rank` axes, with those that lie furthest right first.
std::vector<Frame> all_frames(int64_t count, int64_t rank);

/// Whether a list of numbers can spell the shape, with -1 for one free size.
bool is_plain(const Dims& shape);

/// Whether the node's inputs from `first` on are all constants, or left out.
bool has_constant_inputs(const Node& node, size_t first);

/// For a function of one value.
Rule remedy(Value (*rewrite)(const Node& node));

// The layers that every version has, which the Neural Engine prefers.
Lowerings classic_arithmetic();
Lowerings classic_learned();
Lowerings classic_shapes();
// The layers that need exact ranks.
Lowerings nd_arithmetic();
Lowerings nd_shapes();

std::unique_ptr<Emitter> exact_emitter(const Emitter::Settings& settings);
std::unique_ptr<Emitter> rank5_emitter(const Emitter::Settings& settings);

}  // namespace pippin::coreml::nn
