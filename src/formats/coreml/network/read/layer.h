// One layer of a NeuralNetwork, as its importer sees it.
#pragma once

#include <functional>

#include "formats/coreml/network/schema.h"
#include "formats/coreml/network/schema_nd.h"
#include "ir/builder.h"
#include "wire/message.h"

namespace pippin::coreml::nn {

/// Every blob holds floats.
inline constexpr DType kBlobType = DType::kFloat32;

/// What all the layers of one network share.
struct Context {
  Builder& b;
  FileRef file;
  int spec;
  /// If not, every blob is [S,B,C,H,W]. The graph then leaves out a sequence axis of size 1, so
  /// that a convolutional network is one in the graph too.
  bool exact_ranks;
  bool strict;
  std::function<void(const std::string&)> notify;

  /// A strict reader fails unless the file declares at least specification version `since`.
  void need(int since, std::string_view feature) const;
};

/// The layer's parameters, with its inputs.
class LayerView : public wire::Message {
 public:
  LayerView(const Context& context, const Message& parameters, Values blobs, int64_t output_count)
      : Message(parameters),
        context(context),
        b(context.b),
        blobs(std::move(blobs)),
        output_count(output_count) {}

  const Context& context;
  Builder& b;
  /// Sizes, positions and truth values keep their own types until a layer computes on them.
  Values blobs;
  int64_t output_count;

  bool has_input(size_t index) const { return index < blobs.size(); }
  Value input(size_t index = 0) const;
  Values inputs() const;
  /// The first input, which must have at least this rank.
  Value ranked_input(int64_t rank) const;
  /// An input as [S,B,C,H,W].
  Value input_5d(size_t index = 0) const;
  /// As int64.
  Value indices(size_t index) const;
  Value condition(size_t index) const;
  /// The one element of an input, or else the parameter that it would replace.
  Value scalar_input(size_t index, double parameter) const;

  /// For the parameters whose zero stands for a default.
  double number_or(int field, double fallback) const;
  /// A list with as many entries as `fallback`, which stands for an empty one.
  Ints list_or(int field, const Ints& fallback) const;
  /// What the value of an enum means. `meanings` count up from zero.
  template <class T>
  T choice(int64_t value, std::initializer_list<T> meanings) const {
    require(0 <= value && value < std::ssize(meanings), "{} is not one of its modes", value);
    return meanings.begin()[value];
  }

  /// The floats that a WeightParams message stands for. Quantised ones may have a scale for each
  /// position along `channel_axis`.
  Value weights(const Message& stored, const Shape& shape, int64_t channel_axis = 0) const;
  Value weights(int field, const Shape& shape, int64_t channel_axis = 0) const {
    return weights(message(field), shape, channel_axis);
  }
  /// Those of a convolution or a product, which stay a palette or symmetric levels if they are.
  Value layer_weights(int field, const Shape& shape) const;
  /// Null unless the flag is set.
  Value weights_if(int flag, int field, const Shape& shape) const {
    return boolean(flag) ? weights(field, shape) : Value();
  }
};

/// How many numbers a WeightParams message holds. Packed ones may seem a few more.
int64_t weight_count(const wire::Message& stored);

/// Calls `work` on x as [N,C,H,W], and gives the result the axes that x has before its last three.
Value on_images(Value x, const std::function<Value(Value)>& work);

/// How one type of layer is read. Most have one result.
struct Importer {
  static constexpr size_t kAny = SIZE_MAX;

  Importer(std::string_view type, size_t fewest, size_t most, Value (*one)(const LayerView&))
      : type(type), fewest_inputs(fewest), most_inputs(most), one(one) {}
  Importer(std::string_view type, size_t fewest, size_t most, Values (*many)(const LayerView&))
      : type(type), fewest_inputs(fewest), most_inputs(most), many(many) {}

  std::string_view type;
  size_t fewest_inputs;
  size_t most_inputs;
  Value (*one)(const LayerView&) = nullptr;
  Values (*many)(const LayerView&) = nullptr;
};

using Importers = std::vector<Importer>;

/// One table for each file of this folder.
Importers arithmetic_importers();
Importers index_importers();
Importers learned_importers();
Importers shape_importers();
Importers spatial_importers();

}  // namespace pippin::coreml::nn
