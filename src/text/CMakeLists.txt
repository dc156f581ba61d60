find_package(PkgConfig REQUIRED)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

ingot_component(text
  SOURCES chat_template.cpp entropy_filters.cpp generation_rules.cpp marked_text.cpp sampler.cpp
          stop_strings.cpp tokenizer.cpp tokenizer_file.cpp unicode.cpp
          jinja/budget.cpp jinja/expression_parser.cpp jinja/filters.cpp jinja/format.cpp jinja/interpreter.cpp
          jinja/lexer.cpp jinja/methods.cpp jinja/objects.cpp jinja/operators.cpp jinja/parser.cpp
          jinja/print.cpp jinja/sequence_filters.cpp jinja/tests.cpp jinja/to_json.cpp jinja/value.cpp
          tokenizer/added_tokens.cpp tokenizer/bpe.cpp tokenizer/byte_level.cpp tokenizer/character_map.cpp
          tokenizer/decoder.cpp tokenizer/implied_merges.cpp tokenizer/json_reader.cpp tokenizer/normalizer.cpp
          tokenizer/pre_tokenizer.cpp tokenizer/regex.cpp tokenizer/sentencepiece_reader.cpp
          tokenizer/storage.cpp tokenizer/tables.cpp tokenizer/tekken_reader.cpp
          tokenizer/tiktoken_reader.cpp tokenizer/unigram.cpp tokenizer/word_piece.cpp
  USES base
  PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC)
