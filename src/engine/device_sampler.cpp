#include "engine/device_sampler.h"

#include <bit>
#include <cstring>

namespace ingot {
namespace {

template <typename Field>
std::vector<Field> column_of(std::span<const DeviceSampler::Row> rows, Field DeviceSampler::Row::* field) {
  std::vector<Field> column(rows.size());
  std::ranges::transform(rows, column.begin(), field);
  return column;
}

}  // namespace

DeviceSampler::Stages DeviceSampler::stages_for(std::span<const Row> rows) const {
  // So that requests for any usual number of alternatives share a program.
  constexpr int64_t kAlternativesStep = 20;
  Stages stages;
  for (const Row& row : rows) {
    stages.adjusts |= row.mask != nullptr || !row.biases.empty() || !row.counts.empty();
    stages.pools |= row.pooled_from > 0;
    if (row.score.limit == 0) continue;
    const int64_t alternatives =
        std::min(round_up(row.score.count, kAlternativesStep), decoder_.vocabulary());
    stages.columns = std::max(stages.columns, 1 + alternatives);
  }
  return stages;
}

Function DeviceSampler::function_for(Stages stages) const {
  const Module& module = decoder_.instance().module();
  Function function{.name = "sample"};
  const Dim rows = add_symbol(function, "rows", INT32_MAX), words = add_symbol(function, "words", INT32_MAX);
  const auto integers = [&](const char* name, std::vector<Dim> shape) {
    return add_input(function, name, {DType::kI32, std::move(shape)});
  };
  const ValueId logits = add_input(function, "logits", {DType::kF32, {rows, decoder_.vocabulary()}});
  ValueId adjusted = logits;
  if (stages.adjusts) {
    adjusted =
        append(module, function, op::Adjust{},
               {adjusted, integers("edits", {rows, op::kAdjustSettingsWords}), integers("lists", {words})});
  }
  if (stages.pools)
    adjusted = append(module, function, op::PoolTail{}, {adjusted, integers("starts", {rows})});
  const ValueId tokens = append(module, function, op::Sample{},
                                {adjusted, integers("sampling", {rows, op::kSampleSettingsWords})});
  function.outputs = {tokens};
  if (stages.columns > 0) {
    append(module, function, op::Score{static_cast<int>(stages.columns - 1)},
           {logits, adjusted, tokens, integers("scoring", {rows, op::kScoreSettingsWords})});
    std::ranges::copy(function.nodes.back().outputs, std::back_inserter(function.outputs));
  }
  return function;
}

std::vector<op::AdjustSettings> DeviceSampler::pack_lists(std::span<const Row> rows) {
  lists_.clear();
  std::map<const void*, op::WordRange> packed;  // the answers of one call share their biases
  const auto pack = [&](auto list) {
    const auto [place, is_new] = packed.try_emplace(list.data());
    if (is_new && !list.empty()) {
      place->second = {static_cast<int32_t>(lists_.size()),
                       static_cast<int32_t>(list.size_bytes() / kElementBytes)};
      lists_.resize(lists_.size() + place->second.size);
      std::memcpy(&lists_[place->second.start], list.data(), list.size_bytes());
    }
    return place->second;
  };
  std::vector<op::AdjustSettings> settings;
  settings.reserve(rows.size());
  for (const Row& row : rows) {
    settings.push_back({.penalties = row.penalties,
                        .mask = row.mask != nullptr ? pack(row.mask->words()) : op::WordRange(),
                        .biases = pack(row.biases),
                        .counts = pack(row.counts)});
  }
  // Few sizes, so that few plans are made as the lists grow.
  constexpr size_t kLeastWords = 4096;
  lists_.resize(std::bit_ceil(std::max(lists_.size(), kLeastWords)));
  return settings;
}

void DeviceSampler::queue(std::span<const Row> rows, Results& results) {
  const Stages stages = stages_for(rows);
  std::unique_ptr<Executable>& program = programs_[stages];
  if (!program) program = std::make_unique<Executable>(decoder_.instance(), function_for(stages));

  const std::vector<op::AdjustSettings> edits = pack_lists(rows);
  const std::vector<Token> starts = column_of(rows, &Row::pooled_from);
  const std::vector<op::SampleSettings> draws = column_of(rows, &Row::draw);
  const std::vector<op::ScoreSettings> scoring = column_of(rows, &Row::score);
  Call call{.symbols = {std::ssize(rows), std::ssize(lists_)}, .arguments = {decoder_.logits()}};
  const auto pass = [&](const auto& values) {
    call.arguments.emplace_back(std::as_bytes(std::span(values)));
  };
  if (stages.adjusts) {
    pass(edits);
    pass(lists_);
  }
  if (stages.pools) pass(starts);
  pass(draws);
  if (stages.columns > 0) pass(scoring);
  const std::vector<Tensor>& outputs = program->run(call);

  Backend& backend = decoder_.instance().backend();
  const auto read = [&](size_t output, auto& into) {
    into.resize(outputs[output].elements());
    backend.read(outputs[output].region, std::as_writable_bytes(std::span(into)));
  };
  decoder_.replace_samples(outputs[0].region);
  read(0, results.tokens);
  results.columns = stages.columns;
  if (stages.columns > 0) read(1, results.scores);
  if (stages.columns > 1) read(2, results.scored);
}

}  // namespace ingot
