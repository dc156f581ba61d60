#include "compiler/models/whisper_task.h"

#include "artifact/task_kind.h"
#include "base/notice.h"
#include "compiler/models/whisper_languages.h"
#include "compiler/readers/settings/generation_config.h"
#include "compiler/readers/settings/speech_settings.h"

namespace ingot {
namespace {

// The published vocabularies: English alone, 99 languages, and from large-v3 on Cantonese too.
constexpr int64_t kEnglishVocabulary = 51864;
constexpr int64_t kV3Vocabulary = 51866;
constexpr int64_t kTimestamps = 1501;
constexpr int64_t kSpace = 220;

// Brackets, notes and other marks that are not speech. Only the single characters have one id in every
// vocabulary.
constexpr std::array kMarkCharacters = {1,  2,  7,  8,  9,  10, 14, 25, 26, 27, 28, 29,
                                        31, 58, 59, 60, 61, 62, 63, 90, 91, 92, 93};
constexpr std::array kMultilingualMarks = {
    359,   503,   522,   542,   873,   893,   902,   918,   922,   931,   1350,  1853,  1982,  2460,  2627,
    3246,  3253,  3268,  3536,  3846,  3961,  4183,  4667,  6585,  6647,  7273,  9061,  9383,  10428, 10929,
    11938, 12033, 12331, 12562, 13793, 14157, 14635, 15265, 15618, 16553, 16604, 18362, 18956, 20075, 21675,
    22520, 26130, 26161, 26435, 28279, 29464, 31650, 32302, 32470, 36865, 42863, 47425, 49870, 50254};

bool is_turbo(const Config& config) {
  return config.size("vocab_size") == kV3Vocabulary && config.size("decoder_layers") == 4 &&
         config.size("decoder_attention_heads") == 20;
}

// What Whisper's `generate` takes from the settings, beyond ids. It is greedy whatever `do_sample` says.
Json decoding(const Config& generation) {
  for (const char* key : {"encoder_no_repeat_ngram_size", "forced_eos_token_id", "stop_strings"}) {
    if (generation.is_set(key)) generation.reject(key, "none, since Ingot does not follow it for Whisper");
  }
  if (generation.number("encoder_repetition_penalty", 1) != 1)
    generation.reject("encoder_repetition_penalty", "1");
  generation.require("prompt_condition_type", "first-segment");
  if (generation.integer("num_beam_groups", 1) != 1) generation.reject("num_beam_groups", "1");
  Config greedy = generation;
  greedy.set("num_beams", 1);
  Json::Object settings = sampling_defaults(greedy).as_object("sampling");
  if (generation.integer("num_beams", 1) > 1)
    settings.emplace_back("num_beams", generation.size("num_beams"));
  if (const char* key = "early_stopping"; generation.has(key))
    settings.emplace_back(key,
                          generation[key] == Json("never") ? generation[key] : Json(generation.flag(key)));
  std::erase_if(settings, [](const auto& setting) { return setting.first.ends_with("suppress_tokens"); });
  for (const char* key :
       {"compression_ratio_threshold", "logprob_threshold", "no_speech_threshold", "length_penalty"}) {
    if (generation.has(key)) settings.emplace_back(key, generation.number(key));
  }
  for (const char* key : {"condition_on_prev_tokens", "renormalize_logits"}) {
    if (generation.has(key)) settings.emplace_back(key, generation.flag(key));
  }
  return settings;
}

// Reads ids from generation_config.json, and takes the published ones for those that it lacks.
class Vocabulary {
 public:
  explicit Vocabulary(const Checkpoint& checkpoint)
      : config_(checkpoint.config), generation_(checkpoint.text.generation) {
    const bool is_published = size_ >= kEnglishVocabulary && size_ <= kV3Vocabulary;
    if (!is_published && !generation_.has("no_timestamps_token_id")) {
      config_.reject("vocab_size", "51864 to 51866, unless generation_config.json gives the special ids");
    }
  }

  Json special_tokens() const {
    return Json::Object{
        {"start", start_},
        {"end", end_},
        {"translate", id(generation_.section("task_to_id"), "translate", no_timestamps_ - 5)},
        {"transcribe", id(generation_.section("task_to_id"), "transcribe", no_timestamps_ - 4)},
        {"previous", id(generation_, "prev_sot_token_id", no_timestamps_ - 2)},
        {"no_speech", no_timestamps_ - 1},
        {"no_timestamps", no_timestamps_},
        {"first_timestamp", no_timestamps_ + 1}};
  }

  // Empty for a model that knows only English, and takes no language token.
  Json languages() const {
    Json::Object ids;
    if (!generation_.flag("is_multilingual", size_ != kEnglishVocabulary)) return ids;
    const Config listed = generation_.section("lang_to_id");
    for (const auto& [spelling, value] : listed.members()) {
      ids.emplace_back(whisper_language_code(spelling), id(listed, spelling));
    }
    if (!ids.empty()) return ids;
    for (const std::string& code : whisper_language_codes()) {
      if (const int64_t next = start_ + 1 + std::ssize(ids); next < no_timestamps_ - 5)
        ids.emplace_back(code, next);
    }
    return ids;
  }

  // The language and the task, for a caller who names none.
  Json defaults() const {
    if (!generation_.has("language") && !generation_.has("task")) return forced_defaults();
    const std::string task = generation_.text("task", "transcribe");
    if (task != "transcribe" && task != "translate") generation_.reject("task", "transcribe or translate");
    Json defaults = Json::Object{{"translate", task == "translate"}};
    const Json::Array named = generation_.list("language");
    const Json known = languages();
    if (named.empty() || known.as_object("languages").empty()) return defaults;
    const std::string code = whisper_language_code(named[0].as_string(generation_.name("language")));
    if (named.size() > 1 || known[code].is_null())
      generation_.reject("language", "one of the model's languages");
    defaults.set("language", code);
    return defaults;
  }

  Json suppressed() const {
    std::set<int64_t> ids = listed_ids("suppress_tokens");
    if (!is_complete_ && !generation_.has("suppress_tokens")) {
      ids.insert(kMarkCharacters.begin(), kMarkCharacters.end());
      if (size_ != kEnglishVocabulary) ids.insert(kMultilingualMarks.begin(), kMultilingualMarks.end());
    }
    // The tokens that steer the model are never text.
    for (int64_t control = start_; control <= no_timestamps_; ++control) {
      if (control == start_ || control >= no_timestamps_ - 5) ids.insert(control);
    }
    return Json::list(ids);
  }

  Json suppressed_first() const {
    const char* key = "begin_suppress_tokens";
    return Json::list(is_complete_ || generation_.has(key) ? listed_ids(key) : std::set{kSpace, end_});
  }

  int64_t latest_first_timestamp() const {
    return generation_.integer("max_initial_timestamp_index", is_complete_ ? kTimestamps : 50);
  }

 private:
  // The older way to say the same: pairs of a position and the id there, which is null for a detected
  // language.
  Json forced_defaults() const {
    const char* key = "forced_decoder_ids";
    const Config& from = generation_.has(key) ? generation_ : config_;
    const Json tokens = special_tokens();
    const Json known = languages();
    Json defaults = Json::Object{{"yields", true}};
    int64_t position = 0;
    for (const Json& entry : from.list(key)) {
      const Json::Array& pair = entry.as_array(from.name(key));
      if (pair.size() != 2) from.reject(key, "pairs of a position and an id");
      // transformers passes over a list that starts later, and so does this.
      if (position == 0 && pair[0] != Json(1)) break;
      if (pair[0] != Json(++position)) from.reject(key, "positions that count from 1");
      const Json::Object& codes = known.as_object("languages");
      const auto language =
          std::ranges::find_if(codes, [&](const auto& each) { return each.second == pair[1]; });
      if (position == 1 && language != codes.end()) {
        defaults.set("language", language->first);
      } else if (pair[1] == tokens["translate"]) {
        defaults.set("translate", true);
      } else if (!pair[1].is_null() && pair[1] != tokens["transcribe"] &&
                 pair[1] != tokens["no_timestamps"]) {
        from.reject(key, "only the ids of a language, a task and <|notimestamps|>");
      }
    }
    return defaults;
  }

  int64_t special_id(std::string_view key, int64_t fallback) const {
    if (!is_complete_ || !generation_.has(key)) return id(config_, key, fallback);
    const std::set<int64_t> ids = listed_ids(key);
    if (ids.size() != 1) generation_.reject(key, "one id");
    return *ids.begin();
  }

  int64_t id(const Config& from, std::string_view key, std::optional<int64_t> fallback = {}) const {
    const int64_t value = from.integer(key, fallback);
    if (value < 0 || value >= size_) from.reject(key, "an id within the vocabulary");
    return value;
  }

  std::set<int64_t> listed_ids(std::string_view key) const {
    std::set<int64_t> ids;
    for (const Json& each : generation_.list(key)) {
      const int64_t value = each.as_int(generation_.name(key));
      if (value < 0 || value >= size_) generation_.reject(key, "ids within the vocabulary");
      ids.insert(value);
    }
    return ids;
  }

  const Config& config_;
  const Config& generation_;
  // Whether it is a whole Whisper's file, in which a key that is left out is off.
  bool is_complete_ = generation_.has("no_timestamps_token_id");
  int64_t size_ = config_.size("vocab_size");
  int64_t end_ = special_id("eos_token_id", size_ == kEnglishVocabulary ? 50256 : 50257);
  int64_t start_ = special_id("decoder_start_token_id", end_ + 1);
  int64_t no_timestamps_ = id(generation_, "no_timestamps_token_id", size_ - kTimestamps - 1);
};

}  // namespace

std::vector<AlignmentHead> whisper_alignment_heads(const Checkpoint& checkpoint) {
  const Config& generation = checkpoint.text.generation;
  const std::string what = generation.name("alignment_heads");
  const int64_t layers = checkpoint.config.size("decoder_layers");
  const int64_t heads = checkpoint.config.size("decoder_attention_heads");
  constexpr int64_t kMostHeads = 1 << 14;  // the largest model has 640
  if (layers * heads > kMostHeads)
    checkpoint.config.reject("decoder_layers", str("layers with at most {} heads in all", kMostHeads));
  std::set<AlignmentHead> chosen;
  for (const Json& entry : generation.list("alignment_heads")) {
    const Json::Array& pair = entry.as_array(what);
    if (pair.size() != 2) generation.reject("alignment_heads", "pairs of a layer and a head");
    const AlignmentHead head{pair[0].as_int(what), pair[1].as_int(what)};
    if (head.layer < 0 || head.layer >= layers || head.head < 0 || head.head >= heads) {
      // Distilled models often keep their teacher's list.
      notice("{} names heads that this model lacks, so word times will come from the usual ones", what);
      chosen.clear();
      break;
    }
    chosen.insert(head);
  }
  if (chosen.empty() && is_turbo(checkpoint.config))
    chosen = {{2, 4}, {2, 11}, {3, 3}, {3, 6}, {3, 11}, {3, 14}};
  if (chosen.empty()) {
    for (int64_t index = layers / 2 * heads; index < layers * heads; ++index)
      chosen.insert({index / heads, index % heads});
  }
  return {chosen.begin(), chosen.end()};
}

Json whisper_task(const Checkpoint& checkpoint) {
  const Vocabulary vocabulary(checkpoint);
  const auto bins = static_cast<int>(checkpoint.config.size("num_mel_bins"));
  return Json::Object{{"kind", name_of(TaskKind::kTranscribeWindows)},
                      {"mel", checked_mel(checkpoint, audio::MelSettings::relative_floor(bins))},
                      {"audio_positions", checkpoint.config.size("max_source_positions", 1500)},
                      {"context_limit", checkpoint.config.size("max_target_positions", 448)},
                      {"vocabulary", checkpoint.config.size("vocab_size")},
                      {"tokens", vocabulary.special_tokens()},
                      {"languages", vocabulary.languages()},
                      {"translates", !is_turbo(checkpoint.config)},
                      {"defaults", vocabulary.defaults()},
                      {"decoding", decoding(checkpoint.text.generation)},
                      {"suppressed", vocabulary.suppressed()},
                      {"suppressed_first", vocabulary.suppressed_first()},
                      {"latest_first_timestamp", vocabulary.latest_first_timestamp()}};
}

}  // namespace ingot
