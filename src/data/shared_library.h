// Libraries that are loaded only when a file needs them.
#pragma once

#include <string>

namespace pippin {

/// It stays loaded until the process ends.
class SharedLibrary {
 public:
  struct Description {
    std::string name;  ///< As in "libvips".
    int major_version;
    /// Where pip puts a copy, as a pattern within the folder that holds Pippin's package.
    std::string pip_pattern;
    std::string debian_package;
    std::string homebrew_package;
    std::string needed_by;  ///< As in "pictures".
  };

  /// Prefers the system's copy, which may read more formats, to pip's. Without either, refuses and
  /// tells how to install one.
  explicit SharedLibrary(const Description& description);

  /// Refuses if the library lacks it.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(required_address(symbol));
  }

  /// Sets it to null if the library lacks it.
  template <class Function>
  void bind_if_present(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(address(symbol));
  }

 private:
  void* address(const char* symbol) const;
  void* required_address(const char* symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace pippin
