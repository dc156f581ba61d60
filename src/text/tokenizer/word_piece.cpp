#include "text/tokenizer/word_piece.h"

#include "text/unicode.h"

namespace ingot {

void encode_word_pieces(const TokenizerTables& tables, std::string_view word, std::vector<Token>& tokens,
                        Allowance& allowance) {
  const WordPieceOptions& options = tables.rules.word_piece;
  const size_t before = tokens.size();
  bool is_known = std::cmp_less_equal(unicode::length(word), options.longest_word);
  std::string spelling;
  for (size_t start = 0; is_known && start < word.size();) {
    spelling.assign(start > 0 ? std::string_view(options.continuation) : "").append(word.substr(start));
    Token token = -1;
    size_t end = word.size();
    for (; end > start; end = unicode::previous(word, end)) {
      allowance.spend(1 + (spelling.size() / 16));
      token =
          tables.vocabulary.find(std::string_view(spelling).substr(0, spelling.size() - (word.size() - end)));
      if (token >= 0) break;
    }
    is_known = token >= 0;
    tokens.push_back(token);
    start = end;
  }
  if (is_known) return;
  tokens.resize(before);
  tokens.push_back(tables.rules.model.unknown);
}

std::vector<NormalizerStep> bert_normalizer(const BertNormalization& how) {
  using enum NormalizerStep::Kind;
  constexpr const char* kIdeographs =
      R"([\x{4e00}-\x{9fff}\x{3400}-\x{4dbf}\x{20000}-\x{2a6df}\x{2a700}-\x{2b81f}\x{2b920}-\x{2ceaf})"
      R"(\x{f900}-\x{faff}\x{2f800}-\x{2fa1f}])";
  std::vector<NormalizerStep> steps;
  if (how.cleans) {
    steps.push_back(
        {kReplace, R"([\x{0}-\x{8}\x{b}\x{c}\x{e}-\x{1f}\x{7f}-\x{9f}\x{fffd}\p{Cf}\p{Co}])", ""});
    steps.push_back({kReplace, R"([^\S ])", " "});
  }
  if (how.parts_chinese) steps.push_back({kSurround, kIdeographs, " "});
  if (how.strips_accents.value_or(how.lowers))
    steps.insert(steps.end(), {{kNfd}, {kReplace, R"(\p{Mn})", ""}});
  if (how.lowers) steps.push_back({kLowercase});
  return steps;
}

PreTokenizerStep bert_pre_tokenizer() {
  return {.kind = PreTokenizerStep::Kind::kSplit,
          .pattern = R"([^\s\p{P}$+<=>^`|~]+|\S)",
          .matches = PreTokenizerStep::Matches::kRemoved,
          .invert = true};
}

std::vector<DecoderStep> word_piece_decoder(const std::string& continuation, bool cleans_up) {
  using enum DecoderStep::Kind;
  std::vector<DecoderStep> steps = {{kSpaceBetween}, {kReplace, " " + continuation, ""}};
  for (const char* clinging : {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"}) {
    if (cleans_up) steps.push_back({kReplace, str(" {}", clinging), clinging});
  }
  return steps;
}

}  // namespace ingot
