#include "compiler/pt2/archive/tensor_files.h"

#include <charconv>

#include "artifact/file_kind.h"
#include "base/byte_cursor.h"
#include "base/strings.h"
#include "compiler/readers/safetensors/safetensors.h"

namespace ingot::pt2 {
namespace {

constexpr std::string_view kArrayMark = "\x93NUMPY";

// The header is a dict in Python's syntax. Gives what follows the key, up to `end`.
std::string_view header_field(std::string_view header, std::string_view key, char end) {
  header.remove_prefix(std::min(header.find(key), header.size()));
  header.remove_prefix(std::min(header.find_first_not_of(" '\"(:", key.size()), header.size()));
  return header.substr(0, header.find(end));
}

// "<f4" is F32.
ElementType array_type(std::string_view code, std::string_view origin) {
  using enum ElementType;
  constexpr std::pair<std::string_view, ElementType> kCodes[] = {
      {"f2", kF16}, {"f4", kF32}, {"f8", kF64}, {"i1", kI8},   {"i2", kI16},
      {"i4", kI32}, {"i8", kI64}, {"u1", kU8},  {"b1", kBool}, {"c8", kC64}};
  for (const auto& [name, type] : kCodes) {
    if (code.size() == name.size() + 1 && code.ends_with(name) && code[0] != '>') return type;
  }
  refuse("{}: holds NumPy's type '{:.20}'. Convert it with .astype() to one such as float32 or int64", origin,
         code);
}

StoredTensor read_array(Bytes contents, std::shared_ptr<const void> owner, const std::string& origin) {
  const auto check = [&](bool holds) {
    if (!holds) refuse("{}: is cut short or damaged. Save it again with numpy.save", origin);
  };
  constexpr size_t kShortestHeader = 12;
  check(as_text(contents).starts_with(kArrayMark) && contents.size() >= kShortestHeader);
  ByteCursor cursor(contents.subspan(kArrayMark.size()), origin);
  const size_t length_bytes = cursor.number(2) == 1 ? 2 : 4, start = kArrayMark.size() + 2 + length_bytes,
               length = cursor.number(length_bytes);
  check(length <= contents.size() - start);
  const std::string_view header = cursor.text(length);
  TensorView view{
      array_type(header_field(header, "descr", '\''), origin), {}, contents.subspan(start + length)};
  auto bytes = static_cast<double>(bytes_of(view.type));
  for (const std::string_view part : split(header_field(header, "shape", ')'), ',')) {
    const std::string_view digits = trim(part);
    if (digits.empty()) continue;
    int64_t& size = view.shape.emplace_back();
    check(std::from_chars(digits.data(), digits.data() + digits.size(), size).ec == std::errc() &&
          size >= 0 && size <= INT32_MAX);
    bytes *= static_cast<double>(size);
  }
  check(bytes == static_cast<double>(view.bytes.size()));
  if (header_field(header, "fortran_order", ',') != "True" || bytes == 0) return {view, std::move(owner)};
  Shape strides;
  for (size_t axis = 0; axis < view.shape.size(); ++axis)
    strides.push_back(element_count(std::span(view.shape).first(axis)));
  return in_row_order(view, strides, std::move(owner), origin);
}

}  // namespace

std::map<std::string, StoredTensor> read_tensor_file(const Path& path) {
  struct Contents {
    explicit Contents(const Path& from) : file(from) {}
    MappedFile file;
    std::deque<std::vector<std::byte>> inflated;
  };
  const auto owner = std::make_shared<Contents>(path);
  const Bytes bytes = owner->file.bytes();
  const std::string origin = path.string();
  if (as_text(bytes).starts_with(kArrayMark)) return {{"", read_array(bytes, owner, origin)}};

  std::map<std::string, StoredTensor> tensors;
  const auto refuse_kind = [&] {
    refuse(
        "{}: is {}, and inputs are tensors in a safetensors, .npy or .npz file. Make them as the model "
        "expects them, and save them with numpy.savez",
        origin, describe(kind_of(bytes)));
  };
  if (kind_of(bytes) == FileKind::kZip) {
    for (const auto& [name, contents] : zip_members(bytes, origin, &owner->inflated)) {
      if (!name.ends_with(".npy")) refuse_kind();
      tensors[name.substr(0, name.rfind('.'))] =
          read_array(contents, owner, str("{} ({:.80})", origin, name));
    }
    return tensors;
  }
  if (kind_of(bytes) != FileKind::kSafetensors) refuse_kind();
  for (const TensorRecord& record : safetensors_records(owner->file)) {
    const std::optional<ElementType> type = element_type_named(record.type);
    if (!type)
      refuse("{}: {:.80} is stored as {:.20}. Save it as the type that the model takes", origin, record.name,
             record.type);
    tensors[record.name] = {{*type, record.shape, bytes.subspan(record.offset, record.size.value_or(0))},
                            owner};
  }
  return tensors;
}

}  // namespace ingot::pt2
