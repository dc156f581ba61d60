// The container: metadata, a table of tensors, and their data.
#include <algorithm>

#include "base/error.h"
#include "compiler/readers/gguf/gguf.h"

namespace ingot {
namespace {

enum class ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

std::string tensor_type_name(uint32_t type) {
  constexpr std::pair<uint32_t, const char*> kNames[] = {
      {0, "F32"},     {1, "F16"},    {2, "Q4_0"},     {3, "Q4_1"},    {6, "Q5_0"},     {7, "Q5_1"},
      {8, "Q8_0"},    {9, "Q8_1"},   {10, "Q2_K"},    {11, "Q3_K"},   {12, "Q4_K"},    {13, "Q5_K"},
      {14, "Q6_K"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"},
      {20, "IQ4_NL"}, {21, "IQ3_S"}, {22, "IQ2_S"},   {23, "IQ4_XS"}, {29, "IQ1_M"},   {30, "BF16"},
      {34, "TQ1_0"},  {35, "TQ2_0"}, {39, "MXFP4"},   {40, "NVFP4"}};
  for (const auto& [number, name] : kNames) {
    if (number == type) return name;
  }
  return str("GGML type {}", type);
}

class Cursor {
 public:
  explicit Cursor(const MappedFile& file) : file_(file) {}

  uint64_t position() const { return position_; }
  bool has_run_out() const { return has_run_out_; }

  // Counts the values and tensors that are about to be read, since each takes more memory than file.
  void expect(uint64_t count) {
    if (count > room_) {
      refuse("{}: its header is damaged, or has over {} values. Download it again", file_.path().string(),
             kMostValues);
    }
    room_ -= count;
  }

  template <typename T>
  T number() {
    return load<T>(take(sizeof(T)).data());
  }

  std::string text() { return std::string(as_text(take(number<uint64_t>()))); }

  Json value(bool in_array = false) { return value_of(number<ValueType>(), in_array); }

  TensorRecord tensor() {
    constexpr uint32_t kMostDimensions = 4;
    TensorRecord record{text()};
    const auto rank = number<uint32_t>();
    if (rank > kMostDimensions) refuse_damaged();
    for (uint32_t i = 0; i < rank; ++i) record.shape.insert(record.shape.begin(), number<int64_t>());
    record.type = tensor_type_name(number<uint32_t>());
    record.offset = number<uint64_t>();
    if (record.offset > INT64_MAX) refuse_damaged();
    return record;
  }

 private:
  static constexpr uint64_t kMostValues = 10'000'000;

  Bytes take(uint64_t count) {
    if (count > INT64_MAX) refuse_damaged();
    has_run_out_ = count > file_.bytes().size() - position_;
    if (has_run_out_) refuse_truncated(file_, position_ + count);
    position_ += count;
    return file_.bytes().subspan(position_ - count, count);
  }

  Json value_of(ValueType type, bool in_array) {
    switch (type) {
      case ValueType::kU8: return number<uint8_t>();
      case ValueType::kI8: return number<int8_t>();
      case ValueType::kU16: return number<uint16_t>();
      case ValueType::kI16: return number<int16_t>();
      case ValueType::kU32: return number<uint32_t>();
      case ValueType::kI32: return number<int32_t>();
      case ValueType::kU64:
      case ValueType::kI64: return number<int64_t>();
      case ValueType::kF32: return double{number<float>()};
      case ValueType::kF64: return number<double>();
      case ValueType::kBool: return number<uint8_t>() != 0;
      case ValueType::kString: return text();
      case ValueType::kArray:
        if (!in_array) return array();
    }
    refuse_damaged();
  }

  Json::Array array() {
    const auto type = number<ValueType>();
    const auto count = number<uint64_t>();
    expect(count);
    Json::Array items;
    while (items.size() < count) items.push_back(value_of(type, true));
    return items;
  }

  [[noreturn]] void refuse_damaged() const {
    refuse("{}: its header is damaged before byte {}. Download it again", file_.path().string(), position_);
  }

  const MappedFile& file_;
  uint64_t position_ = 0;
  bool has_run_out_ = false;
  uint64_t room_ = kMostValues;
};

void read_header(const Path& path, Cursor& cursor, Json::Object& entries,
                 std::vector<TensorRecord>& records) {
  cursor.number<uint32_t>();  // the magic number, by which the caller chose this reader
  if (const auto version = cursor.number<uint32_t>(); version != 2 && version != 3) {
    refuse("{}: expected GGUF version 2 or 3 in little-endian order, found {}. Convert the model again",
           path.string(), version);
  }
  const auto tensor_count = cursor.number<uint64_t>();
  const auto entry_count = cursor.number<uint64_t>();
  cursor.expect(tensor_count);
  cursor.expect(entry_count);
  while (entries.size() < entry_count) {
    std::string key = cursor.text();
    entries.emplace_back(std::move(key), cursor.value());
  }
  while (records.size() < tensor_count) records.push_back(cursor.tensor());
}

}  // namespace

Config read_gguf_start(const Path& path) {
  const MappedFile file(path);
  Cursor cursor(file);
  Json::Object entries;
  std::vector<TensorRecord> records;
  try {
    read_header(path, cursor, entries, records);
  } catch (const InputError&) {
    if (!cursor.has_run_out()) throw;
  }
  for (const TensorRecord& record : records) {
    if (!is_readable_type(record.type)) refuse_type(path, record);
  }
  return {std::move(entries), path.string()};
}

GgufFile read_gguf_file(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  Cursor cursor(*file);
  Json::Object entries;
  std::vector<TensorRecord> records;
  read_header(path, cursor, entries, records);

  GgufFile contents{Config(std::move(entries), path.string())};
  const int64_t data_start = round_up(cursor.position(), contents.metadata.size("general.alignment", 32));
  // The last tensor goes first, so that a truncated file is told its whole size.
  std::ranges::sort(records, std::greater(), &TensorRecord::offset);
  for (TensorRecord& record : records) {
    record.offset += data_start;
    contents.tensors[record.name] = stored_tensor(file, record);
  }
  return contents;
}

}  // namespace ingot
