// Reads a network's layers in order, turning blobs that branches and loops overwrite into values.
#pragma once

#include <map>
#include <set>

#include "formats/coreml/network/read/layer.h"
#include "ir/model.h"

namespace pippin::coreml::nn {

class LayerReader {
 public:
  /// `outputs` names the blobs that are wanted after the last layer.
  LayerReader(const Context& context, ModelBuilder& model, const wire::Message& network,
              const std::vector<std::string>& outputs);

  void define(const std::string& name, Value value);
  void read_layers();
  /// Null if nothing has written the blob.
  Value find(const std::string& name) const;
  bool is_read(const std::string& name) const { return reads_.contains(name); }

 private:
  using Messages = std::span<const wire::Message>;
  using Names = std::vector<std::string>;
  using Path = std::function<void()>;
  struct Blob {
    Value value;
    bool is_written = true;  ///< If not, it only holds the place of what some path writes.
  };
  /// What some layers, with those nested in them, do to blobs.
  struct Usage {
    std::map<std::string, int64_t> reads;
    std::set<std::string> writes;
    bool jumps = false;  ///< They may break out of, or continue, the loop around them.
  };

  static void survey(Messages layers, Usage& usage, int depth = 0);
  void count_layers(Messages layers);
  void read(Messages layers);
  void read_layer(const wire::Message& layer);
  Values import_layer(const wire::Message& layer, const Values& inputs) const;
  void read_branch(const wire::Message& parameters, Value condition);
  void read_loop(const wire::Message& parameters, Value trips);
  void choose(Value condition, Messages if_true, Messages if_false);

  Names carried_by(const Usage& usage) const;
  void hold_positions(const Names& names, const Path& path);
  Values values_after(const Names& names, const Path& path);
  void assign(const Names& names, const Values& values);
  Value flag(bool value) const { return context_.b.scalar(value ? 1 : 0, DType::kBool); }

  const Context& context_;
  ModelBuilder& model_;
  std::vector<wire::Message> layers_;
  std::map<std::string, int64_t> reads_;
  std::set<std::string> layer_names_;
  std::map<std::string, Blob> blobs_;
  int depth_ = 0;
};

}  // namespace pippin::coreml::nn
