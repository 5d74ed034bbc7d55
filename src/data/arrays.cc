#include "data/arrays.h"

#include <utf8.h>
#include <zip.h>

#include <algorithm>
#include <charconv>
#include <deque>

#include "base/checked.h"
#include "base/lists.h"
#include "base/mapped_file.h"
#include "base/option.h"
#include "base/output.h"
#include "runtime/strided.h"

namespace pippin {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr auto kCodes = std::to_array<std::pair<std::string_view, DType>>({
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"u1", DType::kUInt8},
    {"i2", DType::kInt16},
    {"u2", DType::kUInt16},
    {"i4", DType::kInt32},
    {"u4", DType::kUInt32},
    {"i8", DType::kInt64},
    {"u8", DType::kUInt64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
});

/// What follows `key` in the header, between `open` and `close`.
std::string_view header_entry(std::string_view header, std::string_view key, char open,
                              char close) {
  const size_t start = header.find(open, header.find(':', header.find(key)));
  const size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  require(end != std::string_view::npos, "the .npy header has no {}", key);
  return header.substr(start + 1, end - start - 1);
}

Ints numbers_in(std::string_view text) {
  Ints numbers;
  for (const char* next = text.data(); next != text.data() + text.size();) {
    int64_t number = 0;
    const auto [stop, error] = std::from_chars(next, text.data() + text.size(), number);
    require(error != std::errc::result_out_of_range, "the .npy header has too large a number");
    if (error == std::errc()) numbers.push_back(number);
    next = error == std::errc() ? stop : next + 1;
  }
  return numbers;
}

void append_utf8(std::string& text, uint32_t code) {
  try {
    utf8::append(code, std::back_inserter(text));
  } catch (const utf8::exception&) {
    fail("a string holds U+{:04X}, which is not a character", code);
  }
}

/// `units` holds `width` code points (or bytes) for each string, filled up with zeros.
Tensor to_text(const Tensor& units, const Shape& shape, int64_t width) {
  const Ints codes = units.to_ints();
  std::vector<std::string> strings(element_count(shape));
  for (int64_t i = 0; i < std::ssize(codes); ++i) {
    if (units.dtype() == DType::kUInt8) strings[i / width] += static_cast<char>(codes[i]);
    if (units.dtype() != DType::kUInt8) append_utf8(strings[i / width], codes[i]);
  }
  for (std::string& text : strings) text.erase(text.find_last_not_of('\0') + 1);
  return Tensor::from_strings(shape, strings);
}

Tensor read_elements(std::string_view descriptor, const Shape& shape, Bytes data) {
  require(descriptor.size() >= 2, "the .npy header has no element type");
  const std::string_view code = descriptor.substr(1);
  const auto read = [&](DType dtype, const Shape& stored) {
    Tensor tensor = Tensor::from_bytes(dtype, stored, data);
    const std::span<std::byte> bytes = tensor.mutable_bytes();
    for (auto at = bytes.begin(); descriptor[0] == '>' && at != bytes.end();
         at += byte_size(dtype)) {
      std::reverse(at, at + byte_size(dtype));
    }
    return tensor;
  };
  for (const auto& [known, dtype] : kCodes) {
    if (known == code) return read(dtype, shape);
  }
  const Ints width = numbers_in(code);
  require((code[0] == 'U' || code[0] == 'S') && width.size() == 1 && width[0] > 0,
          "arrays of NumPy type '{}' are not supported; save numbers, bools or str", descriptor);
  return to_text(read(code[0] == 'U' ? DType::kUInt32 : DType::kUInt8, chain(shape, width)), shape,
                 width[0]);
}

std::string to_npy(const Tensor& tensor) {
  std::string code;
  std::string data;
  if (tensor.dtype() == DType::kString) {
    std::vector<std::u32string> rows;
    size_t width = 1;
    for (const std::string& text : tensor.to_strings()) {
      width =
          std::max(width, rows.emplace_back(utf8::utf8to32(utf8::replace_invalid(text))).size());
    }
    for (std::u32string& row : rows) {
      row.resize(width);
      data += as_text(std::as_bytes(std::span(row)));
    }
    code = fmt::format("U{}", width);
  } else {
    const auto fit = std::find_if(kCodes.begin(), kCodes.end(), [&](const auto& entry) {
      return holds_all_of(entry.second, tensor.dtype());
    });
    code = fit->first;
    data = as_text(tensor.cast(fit->second).bytes());
  }
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   code, join(tensor.shape()), tensor.rank() == 1 ? "," : "");
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  const std::string prefix{1, 0, static_cast<char>(header.size()),
                           static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + prefix + header + data;
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

std::string read_entry(zip_t* archive, int64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive, index, 0),
                                                                 zip_fclose);
  require(entry, "{}", zip_strerror(archive));
  // In pieces, since the size that the archive states may be false.
  std::string content;
  std::string piece(1 << 18, '\0');
  while (const int64_t count = zip_fread(entry.get(), piece.data(), piece.size())) {
    require(count > 0, "{}", zip_file_strerror(entry.get()));
    content.append(piece, 0, count);
  }
  return content;
}

}  // namespace

const Tensor* find_array(const Arrays& arrays, const std::string& name) {
  for (const Array& array : arrays) {
    if (array.name == name) return &array.tensor;
  }
  return nullptr;
}

Tensor parse_npy(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  require(text.starts_with(kMagic) && text.size() >= 12, "it is not a NumPy .npy array");
  const size_t start = text[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &text[8], start - 8);
  require(length <= text.size() - start, "the .npy array is cut short");
  const std::string_view header = text.substr(start, length);
  Shape shape = numbers_in(header_entry(header, "'shape'", '(', ')'));
  require(shape.size() <= 32, "the .npy array has too many axes");
  const bool fortran = header_entry(header, "'fortran_order'", ' ', ',') == "True";
  if (fortran) std::reverse(shape.begin(), shape.end());
  const Tensor stored = read_elements(header_entry(header, "'descr'", '\'', '\''), shape,
                                      bytes.subspan(start + length));
  const Ints axes = iota(0, stored.rank());
  return fortran ? permuted(stored, {axes.rbegin(), axes.rend()}) : stored;
}

Tensor load_npy(const std::string& path) {
  const FileRef file = MappedFile::open(path);
  return in_context(path, [&] { return parse_npy(file->bytes()); });
}

Arrays load_npz(const std::string& path) {
  require(!as_text(MappedFile::open(path)->bytes()).starts_with(kMagic),
          "{} is a single .npy array; give it as {}", path, Option{"input", path, "NAME"});
  const Archive archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  require(archive, "{} is not a NumPy .npz archive, or is cut short", path);
  Arrays arrays;
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, 0);
    std::string name = entry != nullptr ? entry : "";
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    const auto read = [&] { return parse_npy(as_bytes(read_entry(archive.get(), i))); };
    arrays.push_back({name, in_context(fmt::format("{}: '{}'", path, name), read)});
  }
  return arrays;
}

void save_npz(const std::string& path, const Arrays& arrays) {
  StagedOutput output(path);
  Archive archive(zip_open(output.path().c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  require(archive, "cannot create {}", path);
  std::deque<std::string> contents;
  for (const Array& array : arrays) {
    const std::string& content = contents.emplace_back(to_npy(array.tensor));
    zip_source_t* source = zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    const std::string entry = array.name + ".npy";
    const int64_t index = zip_file_add(archive.get(), entry.c_str(), source, ZIP_FL_OVERWRITE);
    if (index < 0) zip_source_free(source);
    require(index >= 0, "cannot write {}: {}", path, zip_strerror(archive.get()));
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) fail("cannot write {}: {}", path, zip_strerror(archive.get()));
  std::ignore = archive.release();
  // libzip writes no file for an empty archive, which is an end record alone.
  if (arrays.empty()) write_file(output.path(), std::string("PK\5\6") + std::string(18, '\0'));
  output.commit();
}

}  // namespace pippin
