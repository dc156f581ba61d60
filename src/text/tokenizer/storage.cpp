// The stored form of a tokenizer: a mark, a version, then the fields in the order that transfer() lists them.
// Numbers are little-endian, and a string or list starts with its length in 32 bits.
#include <bit>
#include <concepts>
#include <cstring>
#include <type_traits>

#include "base/error.h"
#include "base/strings.h"
#include "text/tokenizer/tables.h"

namespace ingot {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMark = "ITOK";
constexpr uint32_t kVersion = 3;
constexpr uint32_t kReleasedVersion = 2;  // which ends before the fields that transfer_later() lists

// Types for which any bytes are a valid value.
template <typename T>
concept Plain = (std::integral<T> && !std::same_as<T, bool>) || std::same_as<T, double> ||
                std::same_as<T, MergeTable::Entry>;

// Lists each structure's fields once, for both directions.
template <typename Archive, typename T>
void transfer(Archive& archive, T& v) {
  using Type = std::remove_const_t<T>;
  const auto fields = [&](auto&... field) { (archive.field(field), ...); };
  if constexpr (std::same_as<Type, TokenizerTables>) {
    fields(v.rules, v.vocabulary.spellings, v.vocabulary.slots, v.merges.offsets, v.merges.entries,
           v.token_bytes, v.scores);
  } else if constexpr (std::same_as<Type, TokenizerRules>) {
    fields(v.added_tokens, v.normalizer, v.pre_tokenizer, v.model, v.prefix, v.suffix, v.decoder,
           v.strip_leading_spaces);
  } else if constexpr (std::same_as<Type, AddedToken>) {
    fields(v.id, v.content, v.special, v.normalized, v.single_word, v.lstrip, v.rstrip, v.verbatim);
  } else if constexpr (std::same_as<Type, NormalizerStep>) {
    fields(v.kind, v.pattern, v.content, v.character_map, v.kept, v.spaces);
  } else if constexpr (std::same_as<Type, SpaceRules>) {
    fields(v.prefix, v.squeeze, v.escape);
  } else if constexpr (std::same_as<Type, PreTokenizerStep>) {
    fields(v.kind, v.pattern, v.matches, v.invert, v.content);
  } else if constexpr (std::same_as<Type, ModelOptions>) {
    fields(v.ignore_merges, v.byte_fallback, v.unknown, v.fuse_unknown, v.unknown_score, v.single_precision);
  } else if constexpr (std::same_as<Type, DecoderStep>) {
    fields(v.kind, v.text, v.content);
  } else {
    static_assert(std::same_as<Type, StringTable>);
    fields(v.offsets, v.bytes);
  }
}

template <typename Archive>
void transfer_later(Archive& archive, auto& rules) {
  archive.field(rules.word_piece.longest_word);
  archive.field(rules.word_piece.continuation);
  archive.field(rules.pair.items);
  archive.field(rules.pair.first_segment);
}

struct Writer {
  std::string out;

  template <typename T>
  void field(const T& value) {
    if constexpr (Plain<T> || std::same_as<T, bool> || std::is_enum_v<T>) {
      out.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (requires { typename T::value_type; }) {
      field(static_cast<uint32_t>(value.size()));
      for (const auto& item : value) field(item);
    } else {
      transfer(*this, value);
    }
  }
};

struct Reader {
  std::string_view rest;

  std::string_view take(size_t size) {
    if (size > rest.size()) refuse("the tokenizer is cut short");
    const std::string_view bytes = rest.substr(0, size);
    rest.remove_prefix(size);
    return bytes;
  }

  template <Plain T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  void field(bool& value) { value = number<uint8_t>() != 0; }

  void field(std::string& text) {
    text = take(number<uint32_t>());
    if (find_invalid_utf8(text) != std::string_view::npos)
      refuse("the tokenizer has a string that is not UTF-8");
  }

  template <typename T>
  void field(std::vector<T>& items) {
    const size_t count = number<uint32_t>();
    if constexpr (Plain<T>) {
      const std::string_view bytes = take(count * sizeof(T));
      items.resize(count);
      if (count > 0) std::memcpy(items.data(), bytes.data(), bytes.size());
    } else {
      // Growing as items arrive keeps a false count from allocating.
      for (size_t i = 0; i < count; ++i) field(items.emplace_back());
    }
  }

  template <typename T>
  void field(T& value) {
    if constexpr (Plain<T>) {
      value = number<T>();
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number<uint8_t>());
      if (value >= T::kCount) refuse("the tokenizer has a step that this version of Ingot does not know");
    } else {
      transfer(*this, value);
    }
  }
};

}  // namespace

std::string write_tables(const TokenizerTables& tables) {
  Writer writer{std::string(kMark)};
  writer.field(kVersion);
  writer.field(tables);
  transfer_later(writer, tables.rules);
  return std::move(writer.out);
}

TokenizerTables read_tables(std::string_view bytes) {
  Reader reader{bytes};
  if (reader.take(kMark.size()) != kMark) refuse("the tokenizer does not start with {}", kMark);
  const auto version = reader.number<uint32_t>();
  if (version != kVersion && version != kReleasedVersion) {
    refuse("expected tokenizer format {}, found {}", kVersion, version);
  }
  TokenizerTables tables;
  reader.field(tables);
  if (version == kVersion) transfer_later(reader, tables.rules);
  if (!reader.rest.empty()) refuse("{} stray bytes follow the tokenizer", reader.rest.size());
  return tables;
}

}  // namespace ingot
