#include "formats/coreai/write/bytecode.h"

#include "formats/coreai/write/versions.h"

namespace pippin::coreai {
namespace {

constexpr uint64_t kAlignment = 16;
constexpr char kPadding = '\xCB';

/// The low bits of the first byte tell how many bytes follow.
std::string varint(uint64_t number) {
  int size = 1;
  while (size <= 8 && number >> (7 * size) != 0) ++size;
  std::string bytes(size > 8 ? 1 : 0, '\0');
  if (size <= 8) number = (number << 1 | 1) << (size - 1);
  for (int i = 0; i < std::min(size, 8); ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::string flagged(uint64_t number, bool flag) { return varint(number << 1 | (flag ? 1 : 0)); }
std::string sized(const std::string& bytes) { return varint(bytes.size()) + bytes; }
std::string section_of(uint8_t id, const std::string& bytes) {
  return static_cast<char>(id) + sized(bytes);
}
std::string padding_after(uint64_t offset) { return std::string(-offset % kAlignment, kPadding); }

/// Numbers its keys by first use or, once it is sorted, by falling count of uses.
template <class Key>
class Table {
 public:
  /// Returns whether the key is new.
  bool count(const Key& key) {
    const auto [entry, is_new] = facts_.try_emplace(key, Facts{keys_.size()});
    if (is_new) keys_.push_back(key);
    ++entry->second.uses;
    return is_new;
  }

  uint64_t add(const Key& key) {
    count(key);
    return index(key);
  }

  void sort() {
    std::ranges::stable_sort(keys_, std::greater(),
                             [this](const Key& key) { return facts_.at(key).uses; });
    for (size_t i = 0; i < keys_.size(); ++i) facts_.at(keys_[i]).index = i;
  }

  uint64_t index(const Key& key) const { return facts_.at(key).index; }
  const std::vector<Key>& keys() const { return keys_; }

 private:
  struct Facts {
    size_t index;
    int64_t uses = 0;
  };
  std::vector<Key> keys_;
  std::unordered_map<Key, Facts> facts_;
};

/// Whether its regions use no value from outside them.
bool is_isolated(const Operation& op, int depth) {
  for (const Block& region : op.regions) {
    for (const Operation& inner : region.ops) {
      const auto is_outer = [depth](Val operand) { return operand->depth <= depth; };
      if (std::ranges::any_of(inner.operands, is_outer) || !is_isolated(inner, depth)) return false;
    }
  }
  return true;
}

Vals values_of(const Block& block) {
  Vals values = block.arguments;
  for (const Operation& op : block.ops)
    values.insert(values.end(), op.results.begin(), op.results.end());
  return values;
}

void stream(const Resource& resource, const Sink& sink) {
  if (resource.bits >= 8) return resource.value.stream(sink);
  resource.value.stream([&](Bytes elements) {
    std::vector<std::byte> packed((elements.size() * resource.bits + 7) / 8);
    pack_bits(elements, resource.bits, packed);
    sink(packed);
  });
}

using ResourceSink = std::function<void(const Resource&)>;

class Encoder {
 public:
  Encoder(const Operation& asset, Ref location) : asset_(asset), location_(location) {
    count(asset);
    number_values();
    op_names_.sort();
    attributes_.sort();
    types_.sort();
  }

  /// The sections come in Apple's order. That of these steps also numbers the strings.
  void write(const Sink& sink, const ResourceSink& resource_sink, const Progress& progress) {
    std::string head = std::string(kMagic) + varint(kBytecodeVersion) + "MLIR22.0.0git" + '\0';
    head += section_of(section::kDialects, dialects());
    head += entries();
    head += section_of(section::kOps, flagged(1, false) + operation(asset_, kAssetDepth));
    write_resources(std::move(head), sink, resource_sink, progress);
    sink(as_bytes(section_of(section::kStrings, strings())));
    std::string properties = varint(properties_.keys().size());
    for (const std::string& property : properties_.keys()) properties += sized(property);
    sink(as_bytes(section_of(section::kProperties, properties)));
  }

 private:
  /// So that a function's own values are at depth 0.
  static constexpr int kAssetDepth = -2;

  void count(Ref entry) {
    if (!(entry->is_type ? types_ : attributes_).count(entry)) return;
    for (const Entry::Field& field : entry->fields) {
      if (const auto* child = std::get_if<Ref>(&field)) count(*child);
      if (const auto* resource = std::get_if<const Resource*>(&field)) resources_.count(*resource);
    }
  }

  void count(const Operation& op) {
    op_names_.count(op.name);
    for (const Val result : op.results) count(result->type);
    for (const Property& property : op.properties) {
      if (property.attribute != nullptr) count(property.attribute);
    }
    count(location_);
  }

  /// A region's values follow all of the enclosing region's, unless its op is isolated.
  void number_values() {
    struct Pending {
      const Block* block;
      uint64_t first;
      int depth;
    };
    std::vector<Pending> stack{{&asset_.regions.front(), 0, kAssetDepth + 1}};
    while (!stack.empty()) {
      auto [block, next, depth] = stack.back();
      stack.pop_back();
      for (const Val value : values_of(*block)) numbers_[value] = next++;
      for (const Val argument : block->arguments) {
        count(location_);
        count(argument->type);
      }
      for (const Operation& op : block->ops) {
        count(op);
        const uint64_t first = is_isolated(op, depth) ? 0 : next;
        for (const Block& region : op.regions) stack.push_back({&region, first, depth + 1});
      }
    }
  }

  uint64_t index(Ref entry) const { return (entry->is_type ? types_ : attributes_).index(entry); }

  std::string dialects() {
    const std::string count = varint(op_names_.keys().size());
    std::string bytes = varint(1) + flagged(strings_.add(std::string(kDialect)), true);
    bytes += section_of(section::kVersionOfDialect, varint(kDialectVersion));
    bytes += count + varint(0) + count;
    for (const std::string& name : op_names_.keys()) bytes += flagged(strings_.add(name), true);
    return bytes;
  }

  std::string field_bytes(const Entry::Field& field) {
    if (const auto* number = std::get_if<uint64_t>(&field)) return varint(*number);
    if (const auto* text = std::get_if<std::string>(&field)) return varint(strings_.add(*text));
    if (const auto* raw = std::get_if<Entry::Raw>(&field)) return raw->bytes;
    if (const auto* entry = std::get_if<Ref>(&field)) return varint(index(*entry));
    return varint(resources_.index(std::get<const Resource*>(field)));
  }

  std::string entries() {
    std::string sizes = varint(attributes_.keys().size()) + varint(types_.keys().size());
    std::string bytes;
    for (const Table<Ref>* table : {&attributes_, &types_}) {
      sizes += varint(0) + varint(table->keys().size());
      for (const Ref entry : table->keys()) {
        const size_t start = bytes.size();
        for (const Entry::Field& field : entry->fields) bytes += field_bytes(field);
        sizes += flagged(bytes.size() - start, true);
      }
    }
    return section_of(section::kEntrySizes, sizes) + section_of(section::kEntries, bytes);
  }

  std::string region(const Block& block, int depth) {
    std::string bytes = varint(1) + varint(values_of(block).size());
    bytes += flagged(block.ops.size(), !block.arguments.empty());
    if (!block.arguments.empty()) {
      bytes += varint(block.arguments.size());
      for (const Val argument : block.arguments)
        bytes += flagged(index(argument->type), true) + varint(index(location_));
      bytes += '\0';
    }
    for (const Operation& op : block.ops) bytes += operation(op, depth);
    return bytes;
  }

  uint64_t properties_of(const Operation& op) {
    std::string bytes;
    for (const auto& [attribute, is_optional] : op.properties) {
      const uint64_t number = attribute == nullptr ? 0 : index(attribute);
      bytes += is_optional ? flagged(number, attribute != nullptr) : varint(number);
    }
    return properties_.add(bytes);
  }

  std::string operation(const Operation& op, int depth) {
    uint8_t mask = 0;
    std::string bytes = varint(index(location_));
    if (!op.properties.empty()) {
      mask |= has::kProperties;
      bytes += varint(properties_of(op));
    }
    if (!op.results.empty()) {
      mask |= has::kResults;
      bytes += varint(op.results.size());
      for (const Val result : op.results) bytes += varint(index(result->type));
    }
    if (!op.operands.empty()) {
      mask |= has::kOperands;
      bytes += varint(op.operands.size());
      for (const Val operand : op.operands) bytes += varint(numbers_.at(operand));
    }
    if (!op.regions.empty()) {
      mask |= has::kRegions;
      std::string regions;
      for (const Block& block : op.regions) regions += region(block, depth + 1);
      const bool isolated = is_isolated(op, depth);
      bytes += flagged(op.regions.size(), isolated);
      bytes += isolated ? section_of(section::kOps, regions) : regions;
    }
    return varint(op_names_.index(op.name)) + static_cast<char>(mask) + bytes;
  }

  void write_resources(std::string head, const Sink& sink, const ResourceSink& resource_sink,
                       const Progress& progress) {
    const std::vector<const Resource*>& resources = resources_.keys();
    std::string listing = varint(0);
    if (!resources.empty()) listing += varint(0) + varint(resources.size());
    std::vector<std::string> prefixes;
    uint64_t total = 0;
    for (const Resource* resource : resources) {
      const uint64_t key = strings_.add(fmt::format("resource_{}", prefixes.size()));
      std::string& prefix =
          prefixes.emplace_back(varint(kAlignment) + varint(resource->byte_count()));
      prefix += padding_after(total + prefix.size());
      const uint64_t size = prefix.size() + resource->byte_count();
      listing += varint(key) + varint(size) + '\0';
      total += size;
    }
    head += section_of(section::kResourceIndex, listing);
    const size_t id_at = head.size();
    head += static_cast<char>(section::kResources) + varint(total);
    if (!resources.empty() && head.size() % kAlignment != 0) {
      head[id_at] = static_cast<char>(section::kResources | section::kAligned);
      head += varint(kAlignment);
      head += padding_after(head.size());
    }
    sink(as_bytes(head));

    double written = 0;
    for (size_t i = 0; i < resources.size(); ++i) {
      if (progress) progress("writing", written / static_cast<double>(total));
      sink(as_bytes(prefixes[i]));
      resource_sink(*resources[i]);
      written += static_cast<double>(resources[i]->byte_count());
    }
  }

  std::string strings() const {
    const std::vector<std::string>& all = strings_.keys();
    std::string bytes = varint(all.size());
    for (auto text = all.rbegin(); text != all.rend(); ++text) bytes += varint(text->size() + 1);
    for (const std::string& text : all) bytes += text + '\0';
    return bytes;
  }

  const Operation& asset_;
  Ref location_;
  Table<std::string> op_names_;
  Table<std::string> strings_;
  Table<std::string> properties_;
  Table<Ref> attributes_;
  Table<Ref> types_;
  Table<const Resource*> resources_;
  std::unordered_map<Val, uint64_t> numbers_;
};

Operation asset_of(Program& program) {
  const auto version = static_cast<int64_t>(version_needed(program.graphs));
  Operation asset{.name = "serialization.asset",
                  .properties = {{nullptr, true}, {program.integer(32, false, version), true}}};
  asset.regions.push_back({{}, std::move(program.graphs)});
  return asset;
}

}  // namespace

void encode(Program program, const Sink& sink, const Progress& progress) {
  const Operation asset = asset_of(program);
  const auto stream_out = [&](const Resource& resource) { stream(resource, sink); };
  Encoder(asset, program.location()).write(sink, stream_out, progress);
}

int64_t encoded_size(Program program) {
  const Operation asset = asset_of(program);
  int64_t size = 0;
  const auto count_bytes = [&](Bytes bytes) { size += std::ssize(bytes); };
  const auto count_resource = [&](const Resource& resource) { size += resource.byte_count(); };
  Encoder(asset, program.location()).write(count_bytes, count_resource, {});
  return size;
}

}  // namespace pippin::coreai
