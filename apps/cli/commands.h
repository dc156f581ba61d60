// Each command is a struct of its flags, which main.cpp fills in, and a function in a file of its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

// A model, and how to export it if it is a checkpoint.
struct ModelFlags {
  std::string model;
  std::string quant;
  std::optional<int> group_size;
  bool offsets = false;
  bool uniform = false;
  std::string embedding_quant;
  std::optional<int> embedding_group_size;
  std::string encoder_quant;
  std::optional<int> encoder_group_size;
  std::string tokenizer;
  std::string params;
  std::string target;
};

struct DeviceFlags {
  std::string device = "auto";
  int threads = 0;
};

struct TextFlags {
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
};

struct ExportCommand {
  ModelFlags source;
  std::string output;
  bool check = false;
  std::string check_text;
  bool json = false;
};

// Those that are not given take the model's defaults.
struct SamplingFlags {
  std::optional<float> temperature;
  std::optional<int> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<float> presence_penalty;
  std::optional<float> frequency_penalty;
  std::optional<uint64_t> seed;
};

struct RunCommand {
  ModelFlags model;
  DeviceFlags device;
  TextFlags text;
  SamplingFlags sampling;
  std::optional<std::string> tokens;
  std::optional<std::string> system;
  std::optional<std::string> audio;
  bool raw = false;
  std::optional<int64_t> max_new_tokens;
  std::optional<int64_t> context;
  std::vector<std::string> stops;
  bool ignore_eos = false;
  std::string logits;
  bool json = false;
};

struct TranscribeCommand {
  ModelFlags model;
  DeviceFlags device;
  std::vector<std::string> audio;
  std::optional<std::string> format;
  std::string language;
  bool translate = false;
  bool word_timestamps = false;
  bool no_timestamps = false;
  bool no_fallback = false;
  std::string prompt;
  std::optional<int64_t> max_new_tokens;
  bool stream = false;
  bool mic = false;
  std::optional<int> delay;
  std::string dump;
  bool json = false;
};

struct TokenizeCommand {
  std::string model;
  TextFlags text;
};

struct InspectCommand {
  ModelFlags model;
  bool graph = false;
  bool verify = false;
  bool json = false;
};

struct BenchCommand {
  ModelFlags model;
  DeviceFlags device;
  int prefill = 512;
  int decode = 128;
  int depth = 0;
  int batch = 1;
  int repeat = 3;
  bool profile = false;
  bool limits = false;
  bool json = false;
};

void execute(const ExportCommand& command);
void execute(const RunCommand& command);
void execute(const TranscribeCommand& command);
void execute(const TokenizeCommand& command);
void execute(const InspectCommand& command);
void execute(const BenchCommand& command);

}  // namespace ingot::cli
