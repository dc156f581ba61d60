#include "artifact/header.h"

#include "artifact/stored_function.h"
#include "artifact/version1/migration.h"
#include "schema_generated.h"

namespace ingot {
namespace {

using namespace tables;

constexpr uint32_t kMostTables = 1'000'000;

Format decode_format(Reader& reader, const flatbuffers::String* stored,
                     const flatbuffers::Vector<float>* levels = nullptr) {
  const std::string name = reader.text(stored);
  LevelTable table{};
  const bool has_table = levels != nullptr && levels->size() == table.size();
  if (has_table) std::ranges::copy(reader.list(levels), table.begin());
  const std::optional<Format> found = Format::described(name, table);
  if (!found) refuse("the format '{:.40}' is unknown", name);
  if (found->table && !has_table) refuse("the format {} lacks its table", name);
  return *found;
}

Weight decode_weight(Reader& reader, const schema::Weight& stored) {
  Weight weight{reader.text(stored.name()), reader.list(stored.shape())};
  if (stored.dtype() != nullptr) weight.dtype = decode_dtype(stored.dtype());
  if (stored.parts() != nullptr) {
    for (const auto* part : *stored.parts())
      weight.parts.push_back({reader.text(part->name()), part->rows()});
  }
  weight.interleaved = stored.interleaved();
  if (stored.format() == nullptr) return weight;
  if (weight.shape.size() != 2) refuse("the matrix {} has {} dimensions", weight.name, weight.shape.size());
  weight.packing = {
      decode_format(reader, stored.format(), stored.levels()),
      decode_name(stored.layout(), {Layout::kRows, Layout::kPanels, Layout::kBorrowed}, name_of),
      weight.shape[0], weight.shape[1]};
  return weight;
}

// The two have the same words in the same order.
using StoredRun = RowRun<LentPlace>;
static_assert(sizeof(StoredRun) == sizeof(schema::RowRun));

Loans decode_loans(Reader& reader, const schema::Header& stored) {
  Loans loans;
  if (stored.lenders() == nullptr) return loans;
  for (const auto* lender : *stored.lenders())
    loans.lenders.push_back({reader.text(lender->path()), lender->fingerprint(), lender->hash()});
  for (uint32_t index = 0; index < stored.weights()->size(); ++index) {
    const auto* runs = stored.weights()->Get(index)->runs();
    if (runs == nullptr) continue;
    reader.count(runs->size() * sizeof(StoredRun));
    loans.runs[index].resize(runs->size());
    std::ranges::copy(Reader::bytes_in(runs, sizeof(StoredRun)),
                      reinterpret_cast<std::byte*>(loans.runs[index].data()));
  }
  return loans;
}

Header decode_tables(Reader& reader, const schema::Header& stored) {
  Header header{.task = Json::parse(reader.text(stored.task()), "the task"),
                .loans = decode_loans(reader, stored)};
  const auto add_section = [&](const schema::Section* section) {
    header.sections.push_back({section->offset(), section->size(), section->hash()});
  };
  for (const auto* each : *stored.weights()) {
    header.module.weights.push_back(decode_weight(reader, *each));
    add_section(each->section());
  }
  for (const auto* asset : *stored.assets()) {
    header.asset_names.push_back(reader.text(asset->name()));
    add_section(asset->section());
  }
  for (const auto* state : *stored.states()) {
    header.module.states.push_back({reader.text(state->name()), state->group(), state->kv_heads(),
                                    state->head_size(), decode_format(reader, state->format()).encoding,
                                    state->slot_floats(), state->value_size()});
  }
  for (const auto* each : *stored.functions())
    header.module.functions.push_back(decode_function(reader, *each));
  return header;
}

}  // namespace

std::string_view name_of(Layout layout) {
  return layout == Layout::kRows ? "rows" : layout == Layout::kPanels ? "panels" : "borrowed";
}

std::string encode_header(const Header& header) {
  Builder builder;
  const auto text = [&](std::string_view value) {
    return builder.CreateSharedString(value.data(), value.size());
  };
  auto next_section = header.sections.begin();
  const auto take_section = [&] {
    const Section& section = *next_section++;
    return schema::Section(section.offset, section.size, section.hash);
  };
  const auto weights = encode_all(builder, header.module.weights, [&](const Weight& weight) {
    const schema::Section section = take_section();
    const auto format = weight.packing ? text(weight.packing->format.name()) : 0;
    const auto layout = weight.packing ? text(name_of(weight.packing->layout)) : 0;
    const auto dtype = weight.dtype != DType::kF32 ? text(to_string(weight.dtype)) : 0;
    const std::optional<LevelTable> table = weight.packing ? weight.packing->format.table : std::nullopt;
    const auto levels = table ? builder.CreateVector(table->data(), table->size()) : 0;
    const auto parts =
        weight.parts.empty() ? 0 : encode_all(builder, weight.parts, [&](const WeightPart& part) {
          return schema::CreatePart(builder, text(part.name), part.rows);
        });
    const auto lent = header.loans.runs.find(&weight - header.module.weights.data());
    const auto runs =
        lent == header.loans.runs.end()
            ? 0
            : builder.CreateVectorOfStructs(reinterpret_cast<const schema::RowRun*>(lent->second.data()),
                                            lent->second.size());
    return create(schema::CreateWeight, builder,
                  std::tuple{text(weight.name), builder.CreateVector(weight.shape), format, layout, &section,
                             dtype, levels, parts, weight.interleaved, runs});
  });
  const auto assets = encode_all(builder, header.asset_names, [&](const std::string& name) {
    const schema::Section section = take_section();
    return schema::CreateAsset(builder, text(name), &section);
  });
  const auto states = encode_all(builder, header.module.states, [&](const State& state) {
    return create(schema::CreateState, builder,
                  std::tuple{text(state.name), state.group, state.kv_heads, state.head_size,
                             text(Format{state.encoding}.name()), state.slot_floats, state.value_size});
  });
  const auto functions = encode_all(builder, header.module.functions, [&](const Function& function) {
    return encode_function(builder, function);
  });
  const auto lenders =
      header.loans.lenders.empty() ? 0 : encode_all(builder, header.loans.lenders, [&](const Lender& lender) {
        return schema::CreateLender(builder, text(lender.path.string()), lender.fingerprint, lender.hash);
      });
  builder.Finish(
      schema::CreateHeader(builder, text(header.task.dump()), weights, states, functions, assets, lenders));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

Header decode_header(Bytes bytes, uint32_t version) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) refuse("its header is too large");
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
                                 {.max_tables = kMostTables});
  if (!schema::VerifyHeaderBuffer(verifier))
    refuse("its header is malformed, or lists over {} weights, values and nodes", kMostTables);
  const schema::Header& stored = *schema::GetHeader(bytes.data());
  Reader reader;
  const FormulaBudget budget;
  Header header = decode_tables(reader, stored);
  if (version == 1) version1::migrate(reader, stored, header);
  return header;
}

}  // namespace ingot
