#include <algorithm>

#include "base/hash_map.h"
#include "base/lists.h"
#include "decoders/caches.h"
#include "decoders/memories.h"
#include "meanings/inference.h"
#include "meanings/names.h"
#include "meanings/uses.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/quantize.h"
#include "ops/recurrent.h"
#include "ops/reduce.h"
#include "ops/shape.h"
#include "ops/transformer.h"
#include "passes/patterns.h"

namespace pippin {
namespace {

/// Half a second at 16 kHz. A shorter signal is sound only if a bank of filters reads it.
constexpr int64_t kShortestRecording = 8000;
constexpr int64_t kShortestFrame = 128;
constexpr int64_t kShortestFilter = 8;

bool gives(const Use& use, Binary::Kind kind) { return is(use.node->output(), kind); }

bool is_index(const Use& use) {
  return use.node->input(1) == use.operand && !use.node->facts().indexed.empty();
}

bool is_attention(const Use& use) {
  return use.node->as<Softmax>() != nullptr || use.node->as<Attention>() != nullptr;
}

bool turns_angles(const Use& use) {
  const Value y = use.node->output();
  return is(y, Unary::Kind::kSin) || is(y, Unary::Kind::kCos) || use.node->as<Rotary>() != nullptr;
}

bool is_ordered_against_list(const Use& use) {
  const auto* op = use.node->as<Binary>();
  return op != nullptr && op->kind >= Binary::Kind::kLess &&
         std::ranges::none_of(use.node->inputs, [](Value x) { return x.scalar().has_value(); });
}

bool is_read_as_truth(const Use& use) {
  const bool is_inverted = gives(use, Binary::Kind::kSub) && use.node->input(0).scalar() == 1;
  return is_inverted ||
         (use.node->as<Cast>() != nullptr && use.node->output().dtype() == DType::kBool);
}

/// The integers that an input may hold.
struct Table {
  Interval range;
  bool is_learned;
};

/// A one-hot encoding compares with a list of all the values.
std::optional<Table> table_read_by(const std::vector<Use>& uses) {
  std::optional<Table> smallest;
  const auto offer = [&](const Table& table) {
    if (!smallest || table.range.highest < smallest->range.highest) smallest = table;
  };
  for (const Use& use : uses) {
    const Value other = use.node->input(use.node->input(0) == use.operand ? 1 : 0);
    for (const Dim& size : is_index(use) ? use.node->facts().indexed : Dims()) {
      const bool is_learned = is_weight(other) && other.rank() >= 2;
      offer({{0, std::max<double>(size.lowest() - 1, 0)}, is_learned});
    }
    if (!gives(use, Binary::Kind::kEqual) || other.constant() == nullptr ||
        other.constant()->size() <= 2)
      continue;
    const auto [lowest, highest] = std::ranges::minmax(other.constant()->load().to_doubles());
    if (highest - lowest + 1 == static_cast<double>(other.constant()->size()))
      offer({{lowest, highest}, true});
  }
  return smallest;
}

class InputInference {
 public:
  explicit InputInference(Model& model)
      : model_(model),
        inputs_(model.graph.parameters()),
        uses_(model.graph),
        caches_(find_caches(model.graph)) {}

  void run() {
    std::vector<Port>& ports = model_.signature.inputs;
    for (const Cache& cache : caches_) settle(ports[cache.input], Meaning::kCache, Origin::kGraph);
    for (const Memory& memory : caches_.empty() ? std::vector<Memory>() : find_memories(model_))
      settle(ports[memory.input], Meaning::kCache, Origin::kGraph);
    std::vector<Port*> lookups;
    for (size_t i = 0; i < ports.size(); ++i) {
      Port& port = ports[i];
      if (port.is_image()) settle(port, Meaning::kImage, Origin::kSource);
      if (port.is_state() || !port.type.is_ranked() || port.type.dtype() == DType::kString)
        continue;
      const std::optional<Table> table =
          is_integer(port.type.dtype()) ? table_read_by(uses_.of(inputs_[i])) : std::nullopt;
      if (table && port.info.range_origin == Origin::kNone) {
        port.info.range = table->range;
        port.info.range_origin = Origin::kGraph;
      }
      if (port.info.origin != Origin::kNone) continue;
      if (const std::optional<Meaning> shown = shown_by_graph(inputs_[i], table.has_value())) {
        settle(port, *shown, Origin::kGraph);
      } else if (table && table->is_learned) {
        lookups.push_back(&port);
      } else {
        guess_by_name(port, inputs_[i]);
      }
    }
    choose_tokens(lookups);
  }

 private:
  static void settle(Port& port, Meaning meaning, Origin origin) {
    if (port.info.origin != Origin::kNone) return;
    port.info.meaning = meaning;
    port.info.origin = origin;
  }

  std::optional<Meaning> shown_by_graph(Value x, bool is_index) {
    if (is_switch(x)) return Meaning::kSwitch;
    if (is_picture(x)) return Meaning::kImage;
    if (is_sound(x)) return Meaning::kSound;
    if (numbers_positions(x)) return Meaning::kPositions;
    if (is_index) return {};
    if (is_length(x)) return Meaning::kLength;
    if (const std::optional<Meaning> mask = as_mask(x)) return mask;
    if (is_float(x.dtype()) && x.rank() == 3 && fills_first_cache(x)) return Meaning::kEmbedding;
    return {};
  }

  bool is_switch(Value x) const {
    const auto is_compared = [](const Use& use) {
      return gives(use, Binary::Kind::kEqual) && use.node->input(1).scalar();
    };
    if (x.size() != 1) return false;
    if (x.dtype() == DType::kBool) return true;
    return is_integer(x.dtype()) && caches_.empty() && !table_read_by(uses_.of(x)) &&
           std::ranges::any_of(uses_.of(x), is_compared);
  }

  bool is_picture(Value x) const {
    return (is_float(x.dtype()) || (is_integer(x.dtype()) && bit_width(x.dtype()) == 8)) &&
           picture_has_channels_last(x.type()).has_value() &&
           std::ranges::none_of(before_layers(x), [](const Use& use) {
             return use.node->as<Attention>() != nullptr;
           });
  }

  bool is_sound(Value x) const {
    if (!has_shape_of_sound(x.type(), kShortestFrame)) return false;
    const auto is_filter_bank = [](const Use& use) {
      if (use.node->as<Conv>() == nullptr || !use.node->input(1).type().is_static()) return false;
      const Shape filter = without_ones(sublist(to_ints(use.node->input(1).shape()), 1));
      return filter.size() == 1 && filter.front() >= kShortestFilter;
    };
    const std::vector<Use> uses = before_layers(x);
    const auto reads_frames = [&](const Use& use) {
      return is_layer(*use.node) && use.operand.type().is_ranked() && use.operand.rank() > x.rank();
    };
    return std::ranges::any_of(uses, is_filter_bank) ||
           (has_shape_of_sound(x.type(), kShortestRecording) &&
            std::ranges::any_of(uses, reads_frames));
  }

  /// Whether the numbers become the angles of a rotary embedding. A mask does so only by a sum.
  bool numbers_positions(Value x) const {
    if (caches_.empty() || !is_integer(x.dtype()) || x.rank() == 0 || x.rank() > 3) return false;
    const auto keeps_numbers = [](const Use& use) {
      const Node& node = *use.node;
      if (is_index(use) || turns_angles(use) || !node.output().type().is_tensor()) return false;
      const bool is_outer_product = is_layer(node) && use.operand.type().is_ranked() &&
                                    use.operand.rank() >= 2 && use.operand.dim(-2) == 1 &&
                                    node.input(1) == use.operand;
      return is_outer_product || (node.output().dtype() != DType::kBool &&
                                  (node.op.has(kElementwise) || node.facts().picks));
    };
    const auto picks_rows = [](const Use& use) {
      return use.node->as<Rotary>() == nullptr && !is_layer(*use.node) &&
             (is_index(use) || use.node->facts().picks || use.node->op.only_moves());
    };
    const auto gives_angles = [](const Use& use) {
      return use.node->as<Rotary>() != nullptr && use.operand != use.node->input(0);
    };
    return std::ranges::any_of(uses_.through(x, keeps_numbers), turns_angles) ||
           std::ranges::any_of(uses_.through(x, picks_rows), gives_angles);
  }

  bool is_length(Value x) const {
    const auto is_signal = [](Value input) {
      return input.type().is_ranked() && input.rank() >= 2;
    };
    if (!is_integer(x.dtype()) || x.rank() > 1 || !caches_.empty() ||
        std::ranges::none_of(inputs_, is_signal))
      return false;
    const auto bounds_signal = [](const Use& use) {
      const bool ends_slice = use.node->as<Slice>() != nullptr && use.node->input(2) == use.operand;
      return is_ordered_against_list(use) || ends_slice ||
             (use.node->as<Recurrent>() != nullptr && is_integer(use.operand.dtype()));
    };
    return std::ranges::any_of(before_layers(x), bounds_signal);
  }

  std::optional<Meaning> as_mask(Value x) {
    if (x.size() == 1 || x.rank() == 0) return {};
    const std::vector<Use> own = uses_.of(x);
    const bool is_truth = x.dtype() == DType::kBool || std::ranges::any_of(own, is_read_as_truth);
    if ((is_float(x.dtype()) && !is_truth) || std::ranges::any_of(own, is_ordered_against_list))
      return {};
    std::vector<Use> attentions = before_layers(x);
    std::erase_if(attentions, std::not_fn(is_attention));
    const auto reads_cache = [&](const Use& use) {
      return attention_over_caches().contains(use.node);
    };
    if (x.rank() == 2 && std::ranges::any_of(attentions, reads_cache)) return Meaning::kCacheMask;
    if (x.rank() >= 2 && !attentions.empty()) return Meaning::kMask;
    const bool is_wide = is_integer(x.dtype()) && bit_width(x.dtype()) > 8;
    return is_wide && is_truth && caches_.empty() ? std::optional(Meaning::kMask) : std::nullopt;
  }

  bool fills_first_cache(Value x) const {
    if (caches_.empty()) return false;
    const Value addition = model_.graph.results[caches_.front().output].operand(1);
    const auto reads_it = [&](const Node* node) { return contains(node->inputs, x); };
    return addition == x ||
           std::ranges::any_of(nodes_behind(addition, [](const Node&) { return false; }), reads_it);
  }

  void guess_by_name(Port& port, Value x) {
    Meaning meaning = meaning_by_name(port, /*is_input=*/true);
    const auto is_added = [](const Use& use) { return gives(use, Binary::Kind::kAdd); };
    if (meaning == Meaning::kTensor ||
        (is_float(x.dtype()) && std::ranges::any_of(uses_.of(x), is_added)))
      return;
    const bool spans_past = !caches_.empty() && x.rank() == 2 && !x.dim(1).is_static();
    if (meaning == Meaning::kMask && spans_past && !is_named_for_encoder(port))
      meaning = Meaning::kCacheMask;
    settle(port, meaning, Origin::kName);
  }

  bool is_vocabulary(const Port& port) const {
    return std::ranges::any_of(model_.signature.outputs, [&](const Port& output) {
      return output.type.is_ranked() && output.type.rank() > 0 &&
             output.type.shape().back() == static_cast<int64_t>(port.info.range.highest) + 1;
    });
  }

  /// Positions, segments and even masks can be looked up in a table too.
  void choose_tokens(std::vector<Port*> lookups) {
    const bool is_alone = lookups.size() == 1 && caches_.empty();
    std::erase_if(lookups, [&](Port* port) {
      if (!is_alone && !is_vocabulary(*port))
        guess_by_name(*port, inputs_[port - model_.signature.inputs.data()]);
      return port->info.origin != Origin::kNone;
    });
    const auto weight = [&](const Port* port) {
      return std::pair(is_vocabulary(*port), port->info.range.highest);
    };
    for (Port* port : lookups) {
      const bool is_largest = weight(port) == weight(std::ranges::max(lookups, {}, weight));
      if (is_largest) settle(*port, Meaning::kTokens, Origin::kGraph);
    }
  }

  std::vector<Use> before_layers(Value x) const {
    return uses_.through(x, [](const Use& use) {
      return !is_layer(*use.node) && !is_attention(use) && !turns_angles(use) && !is_index(use);
    });
  }

  /// The nodes that weigh the first few caches' keys.
  const HashSet<const Node*>& attention_over_caches() {
    constexpr size_t kFewCaches = 4;
    if (attention_) return *attention_;
    attention_.emplace();
    for (size_t i = 0; i < std::min(caches_.size(), kFewCaches); ++i) {
      for (const Use& use : before_layers(inputs_[caches_[i].input])) {
        const bool gives_scores = is_layer(*use.node) && !is_attention(use);
        for (const Use& next :
             gives_scores ? before_layers(use.node->output()) : std::vector{use}) {
          if (is_attention(next)) attention_->insert(next.node);
        }
      }
    }
    return *attention_;
  }

  Model& model_;
  Values inputs_;
  Uses uses_;
  std::vector<Cache> caches_;
  std::optional<HashSet<const Node*>> attention_;
};

}  // namespace

void infer_input_meanings(Model& model) { InputInference(model).run(); }

}  // namespace pippin
