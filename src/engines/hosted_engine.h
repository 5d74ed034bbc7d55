#pragma once

#include <span>

#include "engines/engine.h"

namespace pippin {

/// One of Apple's runtimes, reached through its Python package.
struct HostedRuntime {
  std::string_view name;
  std::string_view format;
  std::string_view description;
};

std::span<const HostedRuntime> hosted_runtimes();

std::unique_ptr<Engine> hosted_engine(const HostedRuntime& runtime, const ModelFile& file,
                                      const EngineOptions& options);

}  // namespace pippin
