#include "text/tokenizer/tables.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <tuple>

#include "base/error.h"

namespace ingot {
namespace {

// In a table that is two thirds full, chance gives runs of about 200 slots among millions.
constexpr size_t kMaxProbes = 1024;

// FNV-1a, which is part of the stored format.
uint32_t hash(std::string_view text) {
  uint32_t value = 0x811c9dc5;
  for (const char c : text) value = (value ^ static_cast<unsigned char>(c)) * 0x01000193;
  return value ^ (value >> 15);
}

bool are_sound_offsets(const std::vector<uint32_t>& offsets, size_t total) {
  return !offsets.empty() && offsets.size() - 1 <= TokenizerSpec::kMaxTokens && offsets.back() == total &&
         std::ranges::is_sorted(offsets);
}

}  // namespace

void StringTable::add(std::string_view text) {
  if (bytes.size() + text.size() > UINT32_MAX) refuse("the vocabulary is over 4 GB");
  bytes.insert(bytes.end(), text.begin(), text.end());
  offsets.push_back(static_cast<uint32_t>(bytes.size()));
}

size_t StringTable::longest() const {
  uint32_t longest = 0;
  for (size_t i = 1; i < offsets.size(); ++i) longest = std::max(longest, offsets[i] - offsets[i - 1]);
  return longest;
}

bool StringTable::is_sound() const { return are_sound_offsets(offsets, bytes.size()); }

Vocabulary Vocabulary::build(const std::vector<std::string>& spellings) {
  Vocabulary vocabulary;
  vocabulary.slots.assign(std::bit_ceil((spellings.size() * 3 / 2) + 1), -1);
  for (const std::string& spelling : spellings) {
    if (!spelling.empty()) vocabulary.slots[vocabulary.slot_of(spelling)] = vocabulary.spellings.size();
    vocabulary.spellings.add(spelling);
  }
  return vocabulary;
}

std::vector<Token> Vocabulary::find_bytes(std::string_view text) const {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::vector<Token> tokens;
  for (const unsigned char byte : text) {
    tokens.push_back(find(std::string{'<', '0', 'x', kDigits[byte >> 4], kDigits[byte & 15], '>'}));
    if (tokens.back() < 0) return {};
  }
  return tokens;
}

size_t Vocabulary::slot_of(std::string_view spelling) const {
  const size_t mask = slots.size() - 1;
  size_t slot = hash(spelling) & mask;
  for (size_t probes = 0; slots[slot] >= 0 && spellings[slots[slot]] != spelling; slot = (slot + 1) & mask) {
    if (++probes > kMaxProbes)
      refuse("over {} tokens of the vocabulary collide in its hash table", kMaxProbes);
  }
  return slot;
}

bool Vocabulary::is_sound() const {
  if (!spellings.is_sound() || !std::has_single_bit(slots.size())) return false;
  Token least = slots[0];
  Token greatest = slots[0];
  for (const Token id : slots) {
    least = std::min(least, id);
    greatest = std::max(greatest, id);
  }
  return least == -1 && greatest < spellings.size();
}

MergeTable MergeTable::build(const std::vector<Merge>& merges, const Vocabulary& vocabulary) {
  struct Row {
    Token left;
    Entry entry;
  };
  std::vector<Row> rows;
  rows.reserve(merges.size());
  for (const Merge& merge : merges) {
    const auto id_of = [&](std::string_view spelling) {
      const Token id = vocabulary.find(spelling);
      if (id < 0) {
        refuse("the merge of '{:.60}' and '{:.60}' needs '{:.60}', which the vocabulary lacks", merge.left,
               merge.right, spelling);
      }
      return id;
    };
    rows.push_back({id_of(merge.left), {id_of(merge.right), merge.rank, id_of(merge.left + merge.right)}});
  }
  // find() takes the first of a repeated pair, and the tokenizers library keeps its later rank.
  std::ranges::sort(rows, [](const Row& a, const Row& b) {
    return std::tie(a.left, a.entry.right, b.entry.rank) < std::tie(b.left, b.entry.right, a.entry.rank);
  });
  MergeTable table;
  table.offsets.assign(vocabulary.spellings.size() + 1, 0);
  for (const Row& row : rows) {
    table.entries.push_back(row.entry);
    ++table.offsets[row.left + 1];
  }
  std::partial_sum(table.offsets.begin(), table.offsets.end(), table.offsets.begin());
  return table;
}

const MergeTable::Entry* MergeTable::find(Token left, Token right) const {
  const auto row = std::span(entries).subspan(offsets[left], offsets[left + 1] - offsets[left]);
  const auto entry = std::ranges::lower_bound(row, right, {}, &Entry::right);
  return entry != row.end() && entry->right == right ? &*entry : nullptr;
}

bool MergeTable::is_sound(int32_t vocabulary_size) const {
  return are_sound_offsets(offsets, entries.size()) && std::ssize(offsets) == vocabulary_size + 1 &&
         std::ranges::all_of(entries,
                             [&](const Entry& e) { return e.result >= 0 && e.result < vocabulary_size; });
}

}  // namespace ingot
