#pragma once

#include <unordered_map>

#include "formats/coreai/read/bytecode.h"
#include "ir/model.h"

namespace pippin::coreai {

/// A graph of the asset, with what its properties say.
struct Function {
  std::string name;
  bool is_private;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  const StoredRegion* body;
};

std::vector<Function> functions_of(const Bytecode& code);

/// Adds the ops of regions to a builder. Calls are inlined, so a composite becomes its body. An op
/// with a body of its own goes by its name, as in Apple's loader.
class Importer {
 public:
  Importer(const Bytecode& code, const std::vector<Function>& functions, ModelBuilder& model);

  /// Gives the operands of the op that ends the region. A token is a null value, and a handle is
  /// its state's first value.
  Values run(const StoredRegion& region, const Values& arguments);
  /// The latest value of the state that began as `handle`.
  Value state(Value handle) const;

 private:
  Values import(const StoredOp& op, const Values& inputs);
  Values import_plain(const StoredOp& op, const Values& inputs);
  Values import_if(const StoredOp& op, const Values& inputs);
  Values import_while(const StoredOp& op, const Values& inputs);
  Values call(const StoredOp& op, const Values& inputs);
  Values access_state(const StoredOp& op, const Values& inputs);
  Values run_conditionally(const StoredRegion& region, const Values& arguments);
  void check_result(ValueId id, Value value) const;

  const Bytecode& code_;
  const std::vector<Function>& functions_;
  ModelBuilder& model_;
  Values values_;
  std::unordered_map<Value, Value> states_;
  int64_t ops_left_;
  int depth_ = 0;
  bool is_conditional_ = false;
};

}  // namespace pippin::coreai
