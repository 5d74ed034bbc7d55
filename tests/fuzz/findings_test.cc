// Inputs with which the fuzzer once found a crash, undefined behaviour, a hang or a huge
// allocation.
#include <gtest/gtest.h>

#include <filesystem>

#include "base/mapped_file.h"
#include "targets.h"

namespace pippin {
namespace {

TEST(Findings, AreConvertedOrRejected) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(PIPPIN_FUZZ_FINDINGS)) {
    const std::string name = entry.path().filename();
    const FileRef file = MappedFile::open(entry.path());
    EXPECT_NO_THROW(fuzz::run_every_way(name.substr(0, name.find('-')), as_text(file->bytes())))
        << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace pippin
