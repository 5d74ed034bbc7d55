// The pool to which the elements of string tensors point. Equal strings have one address.
#pragma once

#include "base/tensor.h"

namespace pippin {

/// It lasts as long as the process. Null for "".
const std::string* intern(const std::string& text);

/// Frees, when it ends, the passing strings that its thread has made. No tensor of them may be read
/// after that.
class StringScope {
 public:
  StringScope();
  StringScope(const StringScope&) = delete;
  StringScope& operator=(const StringScope&) = delete;
  ~StringScope();

 private:
  friend Tensor passing_strings(Shape shape, const std::vector<std::string>& strings);

  StringScope* outer_;
  std::vector<const std::string*> held_;
};

/// For a run's inputs and what it computes from them. Outside any scope they last.
Tensor passing_strings(Shape shape, const std::vector<std::string>& strings);

}  // namespace pippin
