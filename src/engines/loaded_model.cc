#include "engines/loaded_model.h"

namespace pippin {
namespace {

/// Puts one state in the place of another for as long as it lasts.
class StateLoan {
 public:
  StateLoan(State& own, State& lent) : own_(own), lent_(lent) { std::swap(own_, lent_); }
  StateLoan(const StateLoan&) = delete;
  StateLoan& operator=(const StateLoan&) = delete;
  ~StateLoan() { std::swap(own_, lent_); }

 private:
  State& own_;
  State& lent_;
};

}  // namespace

LoadedModel::LoadedModel(ModelFile file, EngineOptions options)
    : file_(std::move(file)), options_(std::move(options)) {
  engine_for("");
}

EngineOptions LoadedModel::options_for(const std::string& function) const {
  EngineOptions options = options_;
  if (!function.empty()) options.entry = function;
  return options;
}

Engine& LoadedModel::engine_for(const std::string& function) {
  const EngineOptions own = options_for(function);
  std::unique_ptr<Engine>& engine = engines_[own.entry];
  if (!engine) engine = open_engine(file_, own);
  return *engine;
}

Arrays LoadedModel::predict(const Arrays& inputs, const std::string& function) {
  const std::scoped_lock lock(turn_);
  return engine_for(function).predict(inputs);
}

Arrays LoadedModel::predict(const Arrays& inputs, const std::string& function, OwnState& own) {
  const std::scoped_lock lock(turn_);
  Engine& shared = engine_for(function);
  if (!shared.keeps_own_state()) {
    const StateLoan loan(*options_.state, *own.state);
    return shared.predict(inputs);
  }
  EngineOptions options = options_for(function);
  options.state = own.state;
  std::unique_ptr<Engine>& engine = own.engines[options.entry];
  if (!engine) engine = open_engine(file_, options);
  return engine->predict(inputs);
}

void LoadedModel::reset() {
  const std::scoped_lock lock(turn_);
  *options_.state = {};
  std::erase_if(engines_,
                [](const auto& entry) { return !entry.second || entry.second->keeps_own_state(); });
}

}  // namespace pippin
